#include "event/validator.hpp"

#include "base/plain_text.hpp"
#include "base/timestamp.hpp"
#include "base/unicode.hpp"
#include "event/feed_id.hpp"
#include "internal/base64.hpp"
#include "internal/uri.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace feedlog {
namespace {

/// Up to this many bytes of attributes that feedlog added do not count towards the size limit, so
/// that an event that one feed accepted can be copied to another.
constexpr std::size_t max_envelope_bytes = 4096;

constexpr std::size_t usual_attributes = 16;

/// Whether a feed, a subscription or a dead letter may have added the attribute.
bool is_envelope(Role role, std::string_view name) {
    constexpr auto added = std::to_array<std::string_view>(
        {"feedlogvia", "deadreason", "deadattempts", "deadby", "deadfeed", "deadid"});
    if (role == Role::extension) {
        return std::ranges::find(added, name) != added.end();
    }
    return role == Role::id || role == Role::specversion || role == Role::source ||
           role == Role::time || role == Role::originid;
}

/// The size of `,"name":value`.
std::size_t stored_size(const Attribute& attribute) {
    return attribute.name.size() + 4 + attribute.value.compact_size;
}

/// The input's own `"name":value`, if that is already the stored form. Empty otherwise.
std::string_view as_given(const Attribute& attribute) {
    const std::string_view value = attribute.value.text;
    const bool same = attribute.place != nullptr && attribute.name.data() == attribute.place + 1 &&
                      value.data() == attribute.name.data() + attribute.name.size() + 2 &&
                      value.size() == attribute.value.compact_size;
    return same ? std::string_view{attribute.place, value.data() + value.size()}
                : std::string_view{};
}

/// Appends members in their stored form. Neighbours that the input has in that form take one copy.
class MemberWriter {
public:
    explicit MemberWriter(std::string& out) : out_{out} {}

    void write(const Attribute& attribute) {
        const std::string_view given = as_given(attribute);
        if (!run_.empty() && given.data() == run_.data() + run_.size() + 1) {
            run_ = {run_.data(), run_.size() + 1 + given.size()};
            return;
        }
        flush();
        run_ = given;
        if (given.empty()) {
            rewrite(attribute);
        }
    }

    void flush() {
        if (!run_.empty()) {
            out_ += ',';
            out_ += std::exchange(run_, {});
        }
    }

private:
    void rewrite(const Attribute& attribute) {
        const std::size_t start = out_.size();
        out_.resize(start + stored_size(attribute));
        char* out = out_.data() + start;
        *out++ = ',';
        *out++ = '"';
        out += attribute.name.copy(out, attribute.name.size());
        *out++ = '"';
        *out++ = ':';
        attribute.value.write_compact(out);
    }

    std::string& out_;
    std::string_view run_;
};

JsonValue read_value(JsonScanner& scanner, const JsonValue& name) {
    try {
        return scanner.value();
    } catch (const InvalidInput& refusal) {
        throw refusal.within("in " + quote(name.inside()));
    }
}

} // namespace

InvalidInput event_too_large(std::size_t max_event_bytes) {
    return InvalidInput{
        fmt::format("the event is larger than the limit of {} bytes: send a reference "
                    "to the data instead, or raise the limit",
                    max_event_bytes),
        nullptr, ErrorCode::too_large};
}

Validator::Validator(Drafts& drafts) : drafts_{drafts} {
    attributes_.reserve(usual_attributes);
}

[[gnu::flatten]] void Validator::read(JsonScanner& input) {
    // The compiler can keep a local copy in registers, which it cannot do with the caller's.
    JsonScanner scanner = input;
    if (scanner.peek() != '{') {
        const JsonValue value = scanner.value();
        throw InvalidInput{quote(value.text) + R"( is not a JSON object: an event looks like )"
                                               R"({"type":"order.placed","data":{"total":5}})"};
    }
    for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
        const JsonValue name = scanner.name();
        take(text_of(name), name.text.size(), read_value(scanner, name), name.text.data());
    }
    input = scanner;
}

void Validator::add(std::string_view name, JsonValue value) {
    take(name, name.size() + 2, value, nullptr);
}

void Validator::add_text(std::string_view name, std::string_view text) {
    if (plain_prefix(text) != text.size() && !is_utf8(text)) {
        throw InvalidInput{fmt::format("{} is not UTF-8: convert {}", quote(name), quote(text))};
    }
    add(name, to_json(text));
}

std::string_view Validator::keep(std::string_view text) {
    char* const copy = allocate(text.size());
    return {copy, text.copy(copy, text.size())};
}

void Validator::commit() {
    if (has_repeats_) {
        merge_repeats();
    }
    Attribute* const id = find(Role::id);
    const bool has_feed_id = id && read_feed_id(id->text);
    const bool keep_ids = drafts_.options_.keep_ids;
    if (!keep_ids) {
        if (Attribute* const source = find(Role::source)) {
            encode_source(*source);
        }
        const bool is_from_feed = has_feed_id && find(Role::source) && find(Role::time);
        check_formats(accepted_ || is_from_feed || find(Role::originid));
    }
    if (extensions_ > 1) {
        merge_repeats();
    }
    check_combinations();
    check_size(has_feed_id ? std::min(envelope_bytes_, max_envelope_bytes) : 0);
    const Id kept_id = keep_ids ? id_to_keep(id) : Id{};

    if (id) {
        id->stored = !keep_ids && find(Role::originid) == nullptr;
        id->name = "originid";
    }
    if (Attribute* const version = find(Role::specversion)) {
        version->stored = false;
    }
    if (Attribute* const time = find(Role::time)) {
        if (const auto corrected = corrected_time(time->text)) {
            time->value = to_json(*corrected);
        }
    }
    store(kept_id);
    drafts_.last_kept_id_ = kept_id;
}

void Validator::take(std::string_view name, std::size_t name_bytes, JsonValue value,
                     const char* place) {
    Role role = role_of(name);
    if (role == Role::extension) {
        name = folded(name);
        role = role_of(name);
    }
    Attribute& attribute = attributes_.emplace_back(name, role, value, place);
    if (role == Role::extension) {
        ++extensions_;
    } else if (std::size_t& number = by_role_[static_cast<std::size_t>(role)]; number == 0) {
        number = attributes_.size();
    } else {
        has_repeats_ = true;
    }
    if (value.is_string() && role != Role::data) {
        attribute.text = text_of(value);
    }
    attribute.stored = !attribute.is_absent();
    if (attribute.stored) {
        attribute.check();
    }

    const bool is_binary = role == Role::data_base64 && attribute.stored;
    const std::size_t bytes =
        name_bytes + 2 + (is_binary ? decoded_size(attribute.text) + 2 : value.compact_size);
    bytes_ += bytes;
    envelope_bytes_ += is_envelope(role, name) ? bytes : 0;
    // Stopping as soon as the event cannot fit bounds the memory that its members take.
    check_size(std::min(envelope_bytes_, max_envelope_bytes));
}

char* Validator::allocate(std::size_t bytes) {
    return static_cast<char*>(arena_.allocate(bytes, 1));
}

inline std::string_view Validator::text_of(const JsonValue& string) {
    const bool is_literal = string.plain || string.text.find('\\') == std::string_view::npos;
    return is_literal ? string.inside() : keep(string.to_text());
}

std::string_view Validator::folded(std::string_view name) {
    if (std::ranges::equal(name, name, {}, lower_case)) {
        return name;
    }
    char* const copy = allocate(name.size());
    return {copy, std::ranges::transform(name, copy, lower_case).out};
}

JsonValue Validator::to_json(std::string_view text) {
    if (plain_prefix(text) != text.size()) {
        const std::string_view json = keep(json_string(text));
        return {json, json.size()};
    }
    const std::size_t size = text.size() + 2;
    char* const json = allocate(size);
    json[0] = '"';
    text.copy(json + 1, text.size());
    json[size - 1] = '"';
    return {{json, size}, size, true};
}

Attribute* Validator::find(Role role) {
    const std::size_t number = by_role_[static_cast<std::size_t>(role)];
    return number != 0 && attributes_[number - 1].stored ? &attributes_[number - 1] : nullptr;
}

inline void Validator::encode_source(Attribute& source) {
    // The events of a batch mostly share their source, which then needs checking only once.
    if (!drafts_.empty()) {
        const Drafts::Span last = drafts_.entries_.back().source;
        if (source.value.text ==
            std::string_view{drafts_.members_.data() + last.offset, last.size}) {
            return;
        }
    }
    if (const auto corrected = corrected_uri_reference(source.text)) {
        const JsonValue encoded = to_json(*corrected);
        bytes_ = bytes_ + encoded.compact_size - source.value.compact_size;
        envelope_bytes_ = envelope_bytes_ + encoded.compact_size - source.value.compact_size;
        source.value = encoded;
    }
}

/// Feeds of release 0.1 and of other servers may hold any text in these two attributes. Refusing a
/// copy of such an event would block all that follow it, so there the text moves to an extension.
inline void Validator::check_formats(bool is_copy) {
    const auto set_aside = [&](Attribute& attribute, std::string_view extension,
                               std::string_view remedy) {
        if (!is_copy) {
            attribute.refuse(fmt::format("is {}, which is not {}", quote(attribute.text), remedy));
        }
        by_role_[static_cast<std::size_t>(attribute.role)] = 0;
        attribute.role = Role::extension;
        attribute.name = extension;
        ++extensions_;
    };
    if (Attribute* const schema = find(Role::dataschema); schema && !is_uri(schema->text)) {
        set_aside(*schema, "invaliddataschema",
                  "a URI: start it with a scheme and percent-encode what a URI cannot hold, as in "
                  "https://example.com/order.json or urn:order:v1");
    }
    if (Attribute* const type = find(Role::datacontenttype); type && !is_media_type(type->text)) {
        set_aside(*type, "invaliddatacontenttype",
                  "a media type: write type/subtype, as in application/json");
    }
}

/// Keeps the first attribute of each name, and refuses a later one that contradicts it.
void Validator::merge_repeats() {
    std::pmr::vector<std::pair<std::string_view, Attribute*>> sorted{&arena_};
    sorted.reserve(attributes_.size());
    for (Attribute& attribute : attributes_) {
        if (attribute.stored && (has_repeats_ || attribute.role == Role::extension)) {
            sorted.emplace_back(attribute.name, &attribute);
        }
    }
    std::ranges::sort(sorted);
    const Attribute* first = nullptr;
    for (const auto& [name, attribute] : sorted) {
        if (first == nullptr || name != first->name) {
            first = attribute;
            if (first->role != Role::extension) {
                by_role_[static_cast<std::size_t>(first->role)] =
                    static_cast<std::size_t>(first - attributes_.data()) + 1;
            }
        } else if (attribute->agrees_with(*first)) {
            attribute->stored = false;
        } else {
            attribute->refuse(
                "is given twice with different values (letter case does not count): keep one");
        }
    }
}

void Validator::check_combinations() {
    if (!find(Role::type)) {
        throw InvalidInput{R"("type" is missing: say what happened, as in "type":"order.placed")"};
    }
    const Attribute* const method = find(Role::method);
    if (method && method->text == "DELETE" && !find(Role::subject)) {
        method->refuse(R"(is DELETE, which needs a "subject": name what is deleted)");
    }
    const Attribute* const data = find(Role::data);
    if (data && find(Role::data_base64)) {
        data->refuse(R"(and "data_base64" are both given: keep one)");
    }
    const Attribute* const type = find(Role::datacontenttype);
    if (data && !data->value.is_string() && type && !is_json_type(type->text)) {
        data->refuse(fmt::format(R"(must be a string, since "datacontenttype" is {}: write it as )"
                                 "one, or use a JSON content type such as application/json",
                                 quote(type->text)));
    }
}

inline void Validator::check_size(std::size_t uncharged_bytes) const {
    if (bytes_ - uncharged_bytes > drafts_.options_.max_event_bytes) {
        throw event_too_large(drafts_.options_.max_event_bytes);
    }
}

Id Validator::id_to_keep(const Attribute* id) const {
    if (!id) {
        throw InvalidInput{
            R"("id" is missing: give every event one, or append without keeping ids)"};
    }
    const auto kept = read_feed_id(id->text);
    if (!kept || *kept == Id{}) {
        id->refuse(fmt::format("is {}, which cannot be kept: write <ms>-<seq> above 0-0, as in "
                               "1766656800123-0, or append without keeping ids",
                               quote(id->text)));
    }
    constexpr std::uint64_t year_10000_ms = 253'402'300'800'000;
    if (kept->ms >= year_10000_ms) {
        id->refuse(
            fmt::format("is {}, which cannot be kept: its time is past the year 9999", id->text));
    }
    if (*kept <= drafts_.last_kept_id_) {
        id->refuse(fmt::format("is {}, after {}: kept ids must rise, so sort the events by id",
                               id->text, to_string(drafts_.last_kept_id_)));
    }
    return *kept;
}

void Validator::store(Id kept_id) {
    std::size_t end = drafts_.members_.size();
    Drafts::Entry entry{.members = {.offset = end}, .kept_id = kept_id};
    MemberWriter writer{drafts_.members_};
    for (const Attribute& attribute : attributes_) {
        if (!attribute.stored) {
            continue;
        }
        writer.write(attribute);
        end += stored_size(attribute);
        const std::size_t size = attribute.value.compact_size;
        const Drafts::Span value{end - size, size};
        if (attribute.role == Role::source) {
            entry.source = value;
        } else if (attribute.role == Role::id || attribute.role == Role::originid) {
            entry.origin_id = value;
        } else if (attribute.role == Role::subject) {
            entry.subject = value;
        } else if (attribute.role == Role::time) {
            entry.has_time = true;
        } else if (attribute.role == Role::extension && attribute.name == "deadid") {
            entry.has_dead_id = true;
        }
    }
    writer.flush();
    entry.members.size = end - entry.members.offset;
    drafts_.entries_.push_back(entry);
}

} // namespace feedlog
