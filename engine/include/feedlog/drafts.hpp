#pragma once

#include <feedlog/id.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace feedlog {

/// An event to append, member by member. Only `type` is required, and an empty string is absent.
struct NewEvent {
    using Extension = std::pair<std::string, std::variant<std::string, bool, std::int32_t>>;

    std::string type{};
    std::string id{}; ///< The producer's own id, which is stored as `originid`.
    std::string source{};
    std::string subject{};
    std::string time{}; ///< RFC 3339.
    std::string datacontenttype{};
    std::string dataschema{};
    std::vector<Extension> extensions{};
    std::string data{}; ///< JSON text. `json_string` makes it from plain text.
    std::string data_base64{};
};

inline constexpr std::size_t default_max_event_bytes = std::size_t{1} << 20;

struct DraftOptions {
    /// Import: each event has a `<ms>-<seq>` id, above the one before it, and keeps it.
    bool keep_ids = false;

    /// The most bytes of JSON in one event, not counting white space or what feedlog adds.
    std::size_t max_event_bytes = default_max_event_bytes;
};

/// A valid event, less what a feed adds. Its views last until its `Drafts` changes.
struct Draft {
    /// Every member but `id` and `specversion`, as stored, each with a comma before it.
    std::string_view members;
    std::string_view source;    ///< The JSON string within `members`, or empty if absent.
    std::string_view origin_id; ///< The JSON value of `originid`, likewise.
    bool has_time = false;
    Id kept_id;                 ///< `0-0` unless ids are kept.
    bool has_dead_id = false;   ///< Whether it has `deadid`, as a dead letter does.
    std::string_view subject{}; ///< Like `source`.
};

/// Valid events, ready to be appended together. Adding an event validates it: a bad one throws
/// `invalid_event` or `too_large`, with its index, and leaves the drafts as they were.
class Drafts {
public:
    explicit Drafts(DraftOptions options = {}) : options_{options} {}

    /// Validates a whole input: one event, an array of events, or events one after another.
    static Drafts parse(std::string_view input, DraftOptions options = {});

    void add(const NewEvent& event);

    /// Adds the one event in CloudEvents JSON that `json` holds.
    void add_json(std::string_view json);

    /// Adds the events of other drafts, with no second validation. Throws `invalid_argument` if
    /// either keeps ids.
    void add_all(const Drafts& other);

    /// A copy of the events `[first, last)`.
    Drafts slice(std::size_t first, std::size_t last) const;

    /// Gives the last event a random UUID as its `originid`, unless it has one.
    void identify_last();

    bool empty() const noexcept { return entries_.empty(); }
    std::size_t size() const noexcept { return entries_.size(); }
    std::size_t bytes() const noexcept { return members_.size(); }
    const DraftOptions& options() const noexcept { return options_; }
    Draft operator[](std::size_t index) const;
    void clear() noexcept;

    /// Like `clear`, but kept ids must go on rising from the last one added.
    void start_next_chunk() noexcept;

private:
    friend class Validator;

    struct Span {
        std::size_t offset = 0;
        std::size_t size = 0;
    };
    struct Entry {
        Span members{};
        Span source{};
        Span origin_id{};
        Span subject{};
        bool has_time = false;
        bool has_dead_id = false;
        Id kept_id{};
    };

    DraftOptions options_;
    std::string members_;
    std::vector<Entry> entries_;
    Id last_kept_id_;
};

} // namespace feedlog
