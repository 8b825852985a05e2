#pragma once

#include "store/store.hpp"
#include "tables/appending.hpp"

#include <feedlog/log.hpp>

#include <list>
#include <memory>
#include <thread>
#include <type_traits>

namespace feedlog {

/// What the `Log` and the `Feed`s from one `Log::open` share: the store, and that call's options.
class OpenLog {
public:
    /// `temporary_folder` is released once the file is closed.
    OpenLog(const std::filesystem::path& path, OpenOptions options,
            std::shared_ptr<void> temporary_folder);
    OpenLog(const OpenLog&) = delete;
    OpenLog& operator=(const OpenLog&) = delete;
    ~OpenLog();

    /// Runs a task on a thread of its own, until the destructor asks it to stop.
    void start(void (*task)(const OpenLog&, const std::stop_token&));

    static const OpenLog& of(const Log& log) { return *log.log_; }
    static const OpenLog& of(const Feed& feed) { return *feed.log_; }

    /// The `FeedKey::place` of the file's feeds.
    const std::string& place() const { return place_; }

    Store& store() const { return *store_; }
    const OpenOptions& options() const { return options_; }
    Time now() const { return options_.clock(); }

    /// Whether this handle delivers scheduled events unasked.
    bool delivers() const {
        return options_.access != Access::read && options_.deliver.value_or(options_.upkeep);
    }

    AppendContext append_context(const std::string& feed) const;

    Txn read() const { return store_->environment().read(); }

    /// The queue for changes. Throws `read_only` if this handle may make none.
    CommitQueue& commits() const;

    /// Commits what `change` does to the `WriteContext` it is given, and returns what it returns.
    /// It may run more than once, and on another thread.
    template <class Change>
    auto write(const Change& change, std::size_t bytes = 0) const {
        using Result = std::invoke_result_t<Change, WriteContext&>;
        if constexpr (std::is_void_v<Result>) {
            commits().run({.apply = std::cref(change), .bytes = bytes});
        } else {
            std::optional<Result> result;
            write([&](WriteContext& write) { result = change(write); }, bytes);
            return std::move(*result);
        }
    }

    /// Moves what the journal holds into the tree.
    void checkpoint() const;

private:
    const OpenOptions options_;
    const std::shared_ptr<void> temporary_folder_;
    const std::shared_ptr<Store> store_;
    const std::string place_;
    const std::string given_source_; ///< The option `source`, as a JSON string.
    std::unique_ptr<std::list<std::jthread>> tasks_ = std::make_unique<std::list<std::jthread>>();
};

} // namespace feedlog
