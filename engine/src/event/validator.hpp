#pragma once

// Events and their ids: framing input, validating CloudEvents, and taking stored events apart.
// Nothing in this folder touches a log or shares mutable state, so it runs on the caller's thread
// before any lock is taken.
//
// An event is never parsed into a tree. The validator scans its JSON once, keeps views of the
// members, and copies them into `Drafts` in their stored form, with every value spelled as it was
// given.

#include "base/invalid_input.hpp"
#include "event/attribute.hpp"

#include <feedlog/drafts.hpp>

#include <array>
#include <cstddef>
#include <memory_resource>
#include <string_view>
#include <vector>

namespace feedlog {

/// Gathers the members of one event, checks them, and adds the event to `drafts` in its stored
/// form. A fault throws `InvalidInput`. The views that it is given must stay valid until `commit`.
class Validator {
public:
    explicit Validator(Drafts& drafts);

    /// Reads the members of the next event from `input`.
    void read(JsonScanner& input);

    /// Takes a member whose value is JSON.
    void add(std::string_view name, JsonValue value);

    /// Takes a member whose value is plain text.
    void add_text(std::string_view name, std::string_view text);

    /// Copies text, to last as long as the validator.
    std::string_view keep(std::string_view text);

    /// Marks the event as validated before, like a stored scheduled event. A malformed `dataschema`
    /// or `datacontenttype` is then moved to an extension instead of being refused.
    void mark_accepted() { accepted_ = true; }

    /// Applies the rules about the whole event. Only this call changes the drafts.
    void commit();

private:
    void take(std::string_view name, std::size_t name_bytes, JsonValue value, const char* place);
    char* allocate(std::size_t bytes);
    std::string_view text_of(const JsonValue& string);
    std::string_view folded(std::string_view name);
    JsonValue to_json(std::string_view text);
    Attribute* find(Role role);
    void encode_source(Attribute& source);
    void merge_repeats();
    void check_formats(bool is_copy);
    void check_combinations();
    void check_size(std::size_t uncharged_bytes) const;
    Id id_to_keep(const Attribute* id) const;
    void store(Id kept_id);

    Drafts& drafts_;

    // An ordinary event fits in here, and so costs no allocation.
    std::array<std::byte, 4096> buffer_;
    std::pmr::monotonic_buffer_resource arena_{buffer_.data(), buffer_.size()};
    std::pmr::vector<Attribute> attributes_{&arena_};

    /// For each role, its place in `attributes_` counted from 1, or 0 if it was not given.
    std::array<std::size_t, static_cast<std::size_t>(Role::extension)> by_role_{};
    std::size_t extensions_ = 0;
    bool has_repeats_ = false; ///< Whether a role was given twice. Extensions do not count.
    bool accepted_ = false;
    std::size_t bytes_ = 1;          ///< The opening brace, then each member and its `,` or `}`.
    std::size_t envelope_bytes_ = 0; ///< The share of `bytes_` in members that a feed may add.
};

InvalidInput event_too_large(std::size_t max_event_bytes);

} // namespace feedlog
