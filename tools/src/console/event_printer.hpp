#pragma once

#include "console/table.hpp"

#include <feedlog/event.hpp>

#include <stop_token>
#include <string_view>
#include <thread>

namespace feedlog::tools {

/// Prints events to standard output, as `ndjson`, `json` or `table`.
class EventPrinter {
public:
    explicit EventPrinter(std::string_view format);

    /// Returns false if the reader of standard output has closed the pipe.
    bool print(const Batch& batch);

    void finish() const;

private:
    bool as_table_;
    JsonList list_;
    Table table_{{"ID"}, {"TIME"}, {"TYPE"}, {"SUBJECT"}, {"DATA"}};
};

/// Requests a stop when the reader of standard output closes the pipe, even while there is nothing
/// to print. It watches from a thread of its own.
class PipeWatcher {
public:
    PipeWatcher();

    std::stop_token closed() const { return closed_.get_token(); }

private:
    std::stop_source closed_;
    std::jthread watcher_;
};

} // namespace feedlog::tools
