#pragma once

#include "feed/marker.hpp"
#include "feed/tracker.hpp"
#include "storage/new_file.hpp"

#include <feedlog/files.hpp>

#include <functional>

namespace feedlog {

/// What the survey of a file shares with that of each feed.
struct SurveyContext {
    const Txn& transaction;
    NewFile* copy;
    Tracker tracker;
    std::function<void(Damage)> report;
};

/// Checks a feed's segments against each other and against its marker, and copies the sound ones.
/// Returns the marker that fits them.
Marker survey_feed(const SurveyContext& context, const Marker& marker);

} // namespace feedlog
