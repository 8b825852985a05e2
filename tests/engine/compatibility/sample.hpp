#pragma once

#include <feedlog/log.hpp>

#include <string>

namespace feedlog::test {

/// The time on the clock of every sample.
inline const Time sample_time{Duration{1'767'225'600'000}};

/// Makes a small log that has a record in every table.
void make_sample(const std::string& path);

/// Makes such a log with compressed segments, a webhook, a push and a feed that is ahead of the
/// clock as well. It is as a kill leaves it: its last changes are only in the journal.
void make_killed_sample(const std::string& path);

/// All that a log holds, as text that no release may change for a given file. It leaves out the
/// JSON of the API, which may gain members.
std::string describe_contents(const Log& log);

} // namespace feedlog::test
