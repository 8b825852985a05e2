#pragma once

// Handing events that were read from a feed to an HTTP endpoint, or to another feed.

#include <feedlog/endpoint.hpp>
#include <feedlog/error.hpp>
#include <feedlog/http/remote.hpp>
#include <feedlog/transit.hpp>

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace feedlog::http {

/// Counts the events of a delivery that a feed accepted but did not store.
struct Unstored {
    std::size_t skipped = 0;    ///< By an import, since their id range was removed.
    std::size_t duplicates = 0; ///< The feed had them already.
};

/// A destination for events. It is thread-safe.
class Receiver {
public:
    virtual ~Receiver() = default;

    /// Whether one delivery may hold more than one event.
    virtual bool takes_batches() const = 0;

    /// Whether events keep their ids there. If not, they need an `originid`: see `Origin`.
    virtual bool keeps_ids() const = 0;

    /// Makes one attempt to deliver events in CloudEvents JSON, and returns once they are accepted.
    /// The result is how many of them an import skipped. If it throws, `may_pass` says whether the
    /// failure is temporary.
    virtual std::size_t deliver(std::span<const std::string> events,
                                const std::stop_token& stop) const = 0;

    /// As `deliver`. A receiver that counts duplicates, or tells a retry by its producer, overrides
    /// this too.
    virtual Unstored deliver_as(const std::optional<Producer>& /*producer*/,
                                std::span<const std::string> events,
                                const std::stop_token& stop) const {
        return {.skipped = deliver(events, stop)};
    }
};

struct DeliveryOptions {
    ContentMode mode = ContentMode::structured;

    /// Sent with every request. Those that frame the message or carry the event are refused.
    std::vector<std::pair<std::string, std::string>> headers{};

    /// Asks a feedlog server to import.
    bool keep_ids = false;

    /// If set, the URL is a feedlog server's base URL, and events are appended to this feed there.
    std::string feed{};

    RemoteOptions remote{};

    /// If set, requests are signed as Standard Webhooks. It is `whsec_` and base64, or several such
    /// secrets with commas between them.
    std::optional<std::string> signing_secret{};
};

/// An endpoint's response that rejects a delivery, so that retrying would not help.
class Refused : public Error {
public:
    Refused(const Error& failure, int status) : Error{failure}, status_{status} {}

    /// Whether the events are at fault, and not the credentials, the URL, the mode or the endpoint.
    bool blames_events() const noexcept {
        return status_ == 400 || status_ == 413 || status_ == 422;
    }

    /// Whether the endpoint has said that it is retired, and wants no more requests.
    bool is_gone() const noexcept { return status_ == 410; }

private:
    int status_;
};

/// POSTs to any endpoint. Any 2xx accepts the events. 408, 429, 5xx and network failures are
/// temporary, and any other status throws `Refused`.
class HttpReceiver final : public Receiver {
public:
    /// Throws `invalid_argument` for a bad URL, header or secret.
    explicit HttpReceiver(std::string_view url, DeliveryOptions options = {});

    bool takes_batches() const override { return options_.mode == ContentMode::batch; }
    bool keeps_ids() const override { return options_.keep_ids; }
    std::size_t deliver(std::span<const std::string> events,
                        const std::stop_token& stop) const override {
        return deliver_as({}, events, stop).skipped;
    }
    Unstored deliver_as(const std::optional<Producer>& producer,
                        std::span<const std::string> events,
                        const std::stop_token& stop) const override;

    /// The producer's last sequence at the endpoint, which must be a feed of a feedlog.
    std::optional<std::uint64_t> sequence_of(const Producer& producer,
                                             const std::stop_token& stop) const;

private:
    DeliveryOptions options_;
    std::shared_ptr<const Resource> resource_;
    std::vector<std::string> signing_keys_;
};

/// Appends to a feed, which must outlive it.
class FeedReceiver final : public Receiver {
public:
    explicit FeedReceiver(const Appendable& feed, bool keep_ids = false)
        : feed_{&feed}, keep_ids_{keep_ids} {}

    bool takes_batches() const override { return true; }
    bool keeps_ids() const override { return keep_ids_; }
    std::size_t deliver(std::span<const std::string> events,
                        const std::stop_token& stop) const override {
        return deliver_as({}, events, stop).skipped;
    }
    Unstored deliver_as(const std::optional<Producer>& producer,
                        std::span<const std::string> events,
                        const std::stop_token& stop) const override;

private:
    const Appendable* feed_;
    bool keep_ids_;
};

} // namespace feedlog::http
