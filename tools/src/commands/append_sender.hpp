#pragma once

#include "commands/append_progress.hpp"
#include "flags/log_address.hpp"

#include <feedlog/log.hpp>

#include <variant>

namespace feedlog::tools {

/// The feed that `append` writes to, and the producer that makes a retry or a second run store
/// nothing twice.
class AppendSender {
public:
    using AnyFeed = std::variant<Feed, http::RemoteFeed>;

    explicit AppendSender(const LogAddress& address) : address_{address} {}

    /// The log is opened late, so that refused input creates no file.
    const AnyFeed& feed();
    bool is_open() const { return feed_.has_value(); }
    const std::optional<Log>& log() const { return log_; }

    /// Takes a producer: with `resumable` that of these inputs, if it can. Returns how many of
    /// their events an earlier run has stored.
    std::uint64_t start(const std::vector<std::filesystem::path>& inputs,
                        const InputReaderOptions& options, bool resumable);

    AppendResult append(const Drafts& drafts);

    /// Has the next run on the same inputs append them again.
    void finish();

private:
    template <class Attempt>
    std::invoke_result_t<Attempt, const Feed&> retry(const Attempt& attempt);

    bool keeps_producers();
    std::optional<ProducerState> stored_state();

    const LogAddress& address_;
    std::optional<Log> log_;
    std::optional<AnyFeed> feed_;
    std::optional<FileProducer> file_producer_;
    std::optional<Producer> producer_;
    int retries_ = 0; ///< Of the last call.
    bool reached_ = false;
};

} // namespace feedlog::tools
