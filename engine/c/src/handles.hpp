#pragma once

#include "guard.hpp"
#include "handoff.hpp"
#include "internal/forking.hpp"

#include <feedlog/log.hpp>

#include <future>
#include <memory>
#include <stop_token>
#include <unordered_map>

namespace feedlog::c {

struct LogHandle {
    static constexpr std::string_view kind = "log";
    static constexpr std::uint64_t first_number = std::uint64_t{1} << 48;

    std::promise<void> gone{}; ///< Destroyed last, which wakes `feedlog_close`.
    Log log;
    std::size_t max_event_bytes = default_max_event_bytes;
    std::stop_source closed{};

    Feed feed(const char* name) const { return log.feed(required(name, "feed")); }

    Drafts drafts(const char* events, std::size_t size) const {
        return Drafts::parse(sized_text(events, size, "events"),
                             {.max_event_bytes = max_event_bytes});
    }
};

struct CancellerHandle {
    static constexpr std::string_view kind = "canceller";
    static constexpr std::uint64_t first_number = std::uint64_t{2} << 48;

    std::stop_source cancelled{};
};

struct ReaderHandle {
    static constexpr std::string_view kind = "reader";
    static constexpr std::uint64_t first_number = std::uint64_t{3} << 48;

    std::unique_ptr<Handoff> handoff;
    bool is_worker = false;
};

/// The open handles of one kind. A call holds a `shared_ptr` to its handle, so closing the handle
/// during the call is safe.
template <class Handle>
class Handles {
public:
    static std::uint64_t add(Handle handle) {
        const auto shared = std::make_shared<Handle>(std::move(handle));
        const std::scoped_lock lock{table().mutex};
        table().entries.emplace(table().next, Entry{shared, this_process()});
        return table().next++;
    }

    static std::shared_ptr<Handle> find(std::uint64_t number) {
        const std::scoped_lock lock{table().mutex};
        return entry_of(number).handle;
    }

    static std::shared_ptr<Handle> remove(std::uint64_t number) {
        const std::scoped_lock lock{table().mutex};
        auto handle = entry_of(number).handle;
        table().entries.erase(number);
        return handle;
    }

private:
    struct Entry {
        std::shared_ptr<Handle> handle;
        ProcessId owner;
    };
    struct Table {
        std::mutex& mutex = process_mutex<Table>();
        std::unordered_map<std::uint64_t, Entry> entries;
        std::uint64_t next = Handle::first_number;
    };

    static Table& table() { return process_wide<Table>(); }

    static const Entry& entry_of(std::uint64_t number) {
        const auto refuse = [](const char* predicate) {
            return CallError{FEEDLOG_MISUSE, "the " + std::string{Handle::kind} + predicate};
        };
        const auto found = table().entries.find(number);
        if (found == table().entries.end()) {
            throw refuse(number >= Handle::first_number && number < table().next
                             ? " is closed"
                             : " is not a handle of that kind");
        }
        if (found->second.owner != this_process()) {
            throw refuse(" was opened before a fork: open it again in the child");
        }
        return found->second;
    }
};

using Logs = Handles<LogHandle>;
using Cancellers = Handles<CancellerHandle>;
using Readers = Handles<ReaderHandle>;

inline std::stop_token stop_token_of(feedlog_canceller canceller) {
    return canceller == 0 ? std::stop_token{} : Cancellers::find(canceller)->cancelled.get_token();
}

/// A call on a log that stops when its canceller is cancelled or the log is closed.
class CancellableCall {
public:
    CancellableCall(feedlog_log log, feedlog_canceller canceller)
        : handle{Logs::find(log)}, on_close_{handle->closed.get_token(), Stop{either_}},
          on_cancel_{stop_token_of(canceller), Stop{either_}} {}

    std::stop_token stop_token() const { return either_.get_token(); }

    const std::shared_ptr<LogHandle> handle;

private:
    struct Stop {
        std::stop_source source;
        void operator()() const { source.request_stop(); }
    };

    std::stop_source either_;
    std::stop_callback<Stop> on_close_;
    std::stop_callback<Stop> on_cancel_;
};

} // namespace feedlog::c
