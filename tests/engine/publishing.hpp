#pragma once

#include <feedlog/feedlog.hpp>

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace feedlog::test {

using Texts = std::vector<std::string>;

inline const BackoffOptions quick_retries{.first = Duration{1}, .longest = Duration{4}};

/// Events wait until they are flushed, and so form one batch.
inline PublisherOptions one_batch() {
    return {.linger = Duration::max(), .backoff = quick_retries};
}

/// A real feed, with a step before each append that may watch it, hold it up or fail it.
class Intercepted final : public Appendable {
public:
    using Step = std::function<void(const Drafts&)>;

    Intercepted(const Appendable& feed, Step before) : feed_{&feed}, before_{std::move(before)} {}

    AppendResult append(const Drafts& drafts, const AppendOptions& options) const override {
        before_(drafts);
        return feed_->append(drafts, options);
    }

private:
    const Appendable* feed_;
    Step before_;
};

/// Something that happens once, and that other threads can wait for.
class Moment {
public:
    void reach() {
        std::call_once(once_, [this] { promise_.set_value(); });
    }
    void await() const { future_.wait(); }

private:
    std::once_flag once_;
    std::promise<void> promise_;
    std::shared_future<void> future_ = promise_.get_future();
};

/// Notes each event's end, as `ok` or its error's code. Read it after a flush or a shutdown.
struct Endings {
    Completion note() {
        return [this](const Receipt& receipt) {
            receipts.push_back(receipt);
            codes.emplace_back(receipt.error ? to_string(receipt.error->code()) : "ok");
        };
    }

    std::vector<Receipt> receipts;
    Texts codes;
};

/// One attribute of every event of the feed, if there is one.
inline Texts stored(const Feed& feed, std::string_view attribute = "type") {
    Texts values;
    if (feed.exists()) {
        for (const Event& event : feed.read({.limit = 1'000'000, .max_bytes = 1U << 30U})) {
            values.push_back(event.attribute(attribute).value_or(""));
        }
    }
    return values;
}

inline void enqueue_all(Publisher& publisher, const Texts& types, const Completion& done = {}) {
    for (const std::string& type : types) {
        publisher.enqueue({.type = type}, done);
    }
}

} // namespace feedlog::test
