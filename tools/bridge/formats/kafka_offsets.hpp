#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace feedlog::bridge::kafka {

/// This many offsets of 14 digits fit a position.
inline constexpr std::size_t max_partitions = 256;

/// A position in a topic. Its text is `OFFSET,OFFSET,...`, and then ` PARTITION:OFFSET DIGEST` for
/// the last message.
struct Offsets {
    /// Offsets start again in a topic that is created anew. Only a message tells it from the old.
    struct LastMessage {
        std::size_t partition = 0;
        std::int64_t offset = 0;
        std::string digest{};

        bool operator==(const LastMessage&) const = default;
    };

    /// Throws `invalid_argument`.
    static Offsets parse(const std::string& text);
    std::string text() const;
    bool operator==(const Offsets&) const = default;

    std::vector<std::int64_t> next{}; ///< By partition: the first offset that is unread.
    std::optional<LastMessage> last{};
};

/// Reads `PARTITION:OFFSET[,...]`, the value of `--after`. Throws `invalid_argument`.
std::map<std::size_t, std::int64_t> parse_after(const std::string& text);

} // namespace feedlog::bridge::kafka
