#pragma once

#include <feedlog/endpoint.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// A message from a client of the monitor. The key is parsed first, so that any other error can be
/// reported under it. All errors are `invalid_argument`.
class MonitorMessage {
public:
    struct Subscribe {
        std::string feed;
        ReadOptions options;
    };

    /// Throws unless the text is a JSON object that has a key. The text outlives the message.
    explicit MonitorMessage(std::string_view text);

    const std::string& key() const noexcept { return key_; }

    /// The subscription that the message asks for, or nothing if it unsubscribes.
    std::optional<Subscribe> subscription() const;

private:
    struct Member {
        std::string name;
        std::string_view json; ///< As it was sent, since a parser would respell a filter's numbers.
        std::optional<std::string> text; ///< If it is a string.
    };

    /// Null if the member is absent or `null`.
    const Member* find(std::string_view name) const;
    std::optional<std::string_view> text(std::string_view name) const;

    std::vector<Member> members_;
    std::string key_;
};

} // namespace feedlog::http
