#pragma once

#include "harness/workload.hpp"

#include <feedlog/feed.hpp>

#include <functional>
#include <memory>

namespace feedlog::bench {

/// Somewhere to keep events, at the same durability as all the others.
class Store {
public:
    virtual ~Store() = default;

    /// Appends all or none, and returns once they would survive a power cut.
    virtual void append(Events events) = 0;

    /// Passes each event to `visit`, oldest first.
    virtual void read_all(const std::function<void(std::string_view)>& visit) = 0;
};

/// A store of `OrdersBySubject`, with an index.
class IndexedStore : public Store {
public:
    /// Passes each event of a subject to `visit`, oldest first.
    virtual void read_subject(const std::string& subject,
                              const std::function<void(std::string_view)>& visit) = 0;
};

std::unique_ptr<IndexedStore> open_indexed_feedlog(const Folder& folder);
std::unique_ptr<IndexedStore> open_indexed_sqlite(const Folder& folder);

/// Any thread may append to these two.
std::unique_ptr<Store> open_feedlog(const Folder& folder);
std::unique_ptr<Store> open_rocksdb(const Folder& folder);

std::unique_ptr<Store> open_sqlite(const Folder& folder);

/// Returns a function that durably sets one row of an SQLite table to a new number.
std::function<void(std::size_t)> sqlite_row_updater(const Folder& folder);

/// The limit: one `write` and one `fdatasync` an append.
std::unique_ptr<Store> open_plain_file(const Folder& folder);

AppendResult validate_and_append(const Feed& feed, Events events);

} // namespace feedlog::bench
