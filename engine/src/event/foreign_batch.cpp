#include "base/invalid_input.hpp"
#include "base/json_scanner.hpp"
#include "base/unicode.hpp"
#include "event/attribute.hpp"
#include "internal/decoding.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <memory_resource>

namespace feedlog {
namespace {

/// A scanner depth of -1, so that the enclosing array does not count towards an event's nesting
/// limit.
constexpr std::size_t outside_the_array = static_cast<std::size_t>(-1);

bool is_valid(Attribute attribute) {
    const std::string text = attribute.value.is_string() ? attribute.value.to_text() : "";
    attribute.text = text;
    try {
        attribute.check();
        return true;
    } catch (const InvalidInput&) {
        return false;
    }
}

/// Refuses the id `$`: sent back as `lastEventId`, it would mean the tip and skip all events before
/// that.
bool is_usable_id(const Attribute& id) {
    return is_valid(id) && id.value.to_text() != "$";
}

/// The name in lower case. An extension's name also loses the separators between its words, unless
/// that makes it a standard attribute's, as it would `_id`.
std::string folded_name(const JsonValue& given) {
    std::string name = given.to_text();
    std::ranges::transform(name, name.begin(), lower_case);
    if (role_of(name) != Role::extension) {
        return name;
    }
    std::string joined = name;
    std::erase_if(joined, [](char c) { return c == '_' || c == '-' || c == '.' || c == ' '; });
    return is_attribute_name(joined) && role_of(joined) == Role::extension ? joined : name;
}

/// Copies one entry's members, each with a comma before it.
class EntryCopier {
public:
    explicit EntryCopier(std::string& out) : out_{out} {}

    void copy(const JsonValue& given_name, const JsonValue& value) {
        const std::string name = folded_name(given_name);
        const Attribute attribute{name, role_of(name), value, nullptr};
        if (attribute.is_absent()) {
            return;
        }
        const std::size_t member_start = out_.size();
        if (attribute.role != Role::extension || is_attribute_name(name)) {
            out_.append(",\"").append(name).append("\":");
        } else {
            out_.append(",").append(given_name.text).append(":");
        }
        const std::size_t start = out_.size();
        copy_value(attribute);

        // Values are compared as they were written, since that can make two spellings one.
        const Span written{start, out_.size() - start};
        const auto [first, is_new] = values_.try_emplace(name, written);
        if (!is_new && text_of(first->second) == text_of(written)) {
            out_.resize(member_start);
        } else if (is_new && attribute.role == Role::id && is_usable_id(attribute)) {
            id_ = value;
        }
    }

    const std::optional<JsonValue>& id() const { return id_; }

private:
    struct Span {
        std::size_t start = 0;
        std::size_t size = 0;
    };

    std::string_view text_of(Span span) const {
        return std::string_view{out_}.substr(span.start, span.size);
    }

    void copy_value(const Attribute& attribute) {
        const JsonValue& value = attribute.value;
        if (attribute.is_extension() && value.is_number() && is_attribute_name(attribute.name) &&
            !is_valid(attribute)) {
            out_.append("\"").append(value.text).append("\"");
            return;
        }
        const std::size_t start = out_.size();
        out_.resize(start + value.compact_size);
        value.write_compact(out_.data() + start);
    }

    std::string& out_;
    std::optional<JsonValue> id_;

    /// Where the first value of each name is. The buffer spares a usual event any allocation.
    std::array<std::byte, 2048> buffer_{};
    std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
    std::pmr::map<std::string, Span> values_{&memory_};
};

/// Appends the entry to `out` and returns its id. Without one, `out` is left with a part of it.
std::optional<JsonValue> copy_entry(JsonScanner& scanner, std::string& out) {
    if (scanner.peek() != '{') {
        scanner.value();
        return std::nullopt;
    }
    const std::size_t start = out.size();
    EntryCopier copier{out};
    for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
        const JsonValue name = scanner.name();
        copier.copy(name, scanner.value());
    }
    out += '}';
    out[start] = '{';
    return copier.id();
}

Batch::Contents copy_entries(JsonScanner& scanner, std::string_view json) {
    Batch::Contents batch{.json = "["};
    batch.json.reserve(json.size());
    std::optional<JsonValue> last_id;
    for (bool more = scanner.enter(']'); more; more = scanner.next(']')) {
        const std::size_t start = scanner.bytes_read();
        const auto id = copy_entry(scanner, batch.json);
        if (!id && !last_id) {
            throw Error{ErrorCode::bad_response,
                        "the next entry has no id that a reader could go on from: " +
                            quote(json.substr(start, scanner.bytes_read() - start))};
        }
        if (!id) {
            batch.cut = true;
            break;
        }
        last_id = id;
        batch.ends.push_back(batch.json.size());
        batch.json += ',';
    }
    if (!batch.cut) {
        scanner.expect_end();
    }
    batch.json.resize(last_id ? batch.ends.back() : 1);
    batch.json += ']';
    batch.position = last_id ? Position::from_text(last_id->to_text()) : Position{};
    return batch;
}

} // namespace

Batch decode_batch(std::string_view json) {
    JsonScanner scanner{json, outside_the_array};
    if (scanner.peek() != '[') {
        throw Error{ErrorCode::bad_response, "the body is not a JSON array: " + quote(json)};
    }
    try {
        return Batch{copy_entries(scanner, json)};
    } catch (const InvalidInput& refusal) {
        throw Error{ErrorCode::bad_response,
                    std::string{"the body is not a JSON array: "} + refusal.what()};
    }
}

} // namespace feedlog
