#pragma once

#include <feedlog/drafts.hpp>
#include <feedlog/input.hpp>

#include <filesystem>
#include <functional>
#include <vector>

namespace feedlog {

struct InputReaderOptions {
    InputOptions input{};
    DraftOptions drafts{};
};

/// Reads the events of files and pipes, in order and in bounded memory, and hands them to `commit`
/// in chunks of about 4 MiB, none of them empty. The path `-` is standard input. An input may be
/// compressed with gzip or zstd.
///
/// Every regular file is checked whole before the first chunk is handed over, and what is added to
/// a file after its check is left out. `checked` sees those events first, and with no `commit`
/// nothing else is read. Events from a pipe are handed over as soon as it has no more ready, and
/// those before a bad one are handed over before the failure is thrown.
///
/// Bad input throws as `InputParser` does, with the input's name. What `commit` throws passes.
void read_inputs(const std::vector<std::filesystem::path>& inputs,
                 const InputReaderOptions& options,
                 const std::function<void(const Drafts&)>& commit,
                 const std::function<void(const Drafts&)>& checked = {});

} // namespace feedlog
