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

    /// Returns false if nobody reads any more.
    bool print(const Batch& batch);

    void finish() const;

private:
    bool as_table_;
    JsonList list_;
    Table table_{{"ID"}, {"TIME"}, {"TYPE"}, {"SUBJECT"}, {"DATA"}};
};

/// Notices that the reader of standard output has left, even while there is nothing to print.
class ReaderWatch {
public:
    ReaderWatch();

    std::stop_token left() const { return left_.get_token(); }

private:
    std::stop_source left_;
    std::jthread watcher_;
};

} // namespace feedlog::tools
