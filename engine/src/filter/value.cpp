#include "filter/value.hpp"

#include "base/unicode.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <functional>

namespace feedlog::filtering {
namespace {

constexpr std::int64_t exponent_limit = 1'000'000'000'000'000;

/// A huge exponent is clamped, far enough past the limit that no number of digits can bring the
/// value back in range.
std::int64_t read_exponent(std::string_view text) {
    std::int64_t size = 0;
    for (const char c : text) {
        if (is_digit(c)) {
            size = std::min(size * 10 + (c - '0'), exponent_limit * 100);
        }
    }
    return text.find('-') == std::string_view::npos ? size : -size;
}

/// The next value, in a spelling that is the same for equal values.
std::string canonical(JsonScanner& scanner) {
    const char opener = scanner.peek();
    if (opener != '{' && opener != '[') {
        const JsonValue value = scanner.value();
        if (value.is_number()) {
            return Decimal{value.text}.canonical();
        }
        return value.is_string() ? json_string(value.to_text()) : std::string{value.text};
    }
    const bool object = opener == '{';
    const char closer = object ? '}' : ']';
    std::vector<std::string> items;
    for (bool more = scanner.enter(closer); more; more = scanner.next(closer)) {
        const std::string name = object ? json_string(scanner.name().to_text()) : "";
        items.push_back(name + canonical(scanner));
    }
    if (object) {
        std::ranges::sort(items);
    }
    std::string text{opener};
    for (const std::string& item : items) {
        text.append(item).push_back(',');
    }
    text.push_back(closer);
    return text;
}

std::string canonical(const JsonValue& value) {
    JsonScanner scanner{value.text};
    return canonical(scanner);
}

} // namespace

Decimal::Decimal(std::string_view json) {
    const auto is_significant = [](char c) { return c >= '1' && c <= '9'; };
    const auto* const end = std::ranges::find(json, 'e', lower_case);
    const auto* const first = std::find_if(json.begin(), end, is_significant);
    if (first == end) {
        return;
    }
    const auto* const point = std::find(json.begin(), end, '.');
    const auto* last = end;
    while (!is_significant(last[-1])) {
        --last;
    }
    const std::int64_t written = read_exponent({end, json.end()});
    digits_ = {first, last};
    exponent_ = written + (point - first) + (first > point ? 1 : 0);
    sign_ = json[0] == '-' ? -1 : 1;
    in_range_ = written > -exponent_limit && written < exponent_limit;
}

std::string Decimal::canonical() const {
    std::string digits{digits_};
    std::erase(digits, '.');
    return (sign_ < 0 ? "-0." : "0.") + digits + 'e' + std::to_string(exponent_);
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
    if (sign_ != other.sign_) {
        return sign_ <=> other.sign_;
    }
    return sign_ < 0 ? other.compare_magnitude(*this) : compare_magnitude(other);
}

std::strong_ordering Decimal::compare_magnitude(const Decimal& other) const {
    if (exponent_ != other.exponent_) {
        return exponent_ <=> other.exponent_;
    }
    std::string_view left = digits_;
    std::string_view right = other.digits_;
    for (; !left.empty() && !right.empty(); left.remove_prefix(1), right.remove_prefix(1)) {
        left.remove_prefix(left[0] == '.' ? 1 : 0);
        right.remove_prefix(right[0] == '.' ? 1 : 0);
        if (left[0] != right[0]) {
            return left[0] <=> right[0];
        }
    }
    return left.size() <=> right.size();
}

ValueSet::ValueSet(const std::vector<JsonValue>& values) {
    for (const JsonValue& value : values) {
        if (value.is_string()) {
            strings_.push_back(value.to_text());
        } else if (value.is_number()) {
            numbers_.emplace_back(value.text);
        } else if (value.is_object() || value.is_array()) {
            containers_.push_back(canonical(value));
        } else {
            words_.push_back(value.text);
        }
    }
    std::ranges::sort(strings_);
    std::ranges::sort(numbers_, std::less{});
    std::ranges::sort(words_);
    std::ranges::sort(containers_);
}

bool ValueSet::contains_other(const JsonValue& value) const {
    if (value.is_number()) {
        return std::ranges::binary_search(numbers_, Decimal{value.text}, std::less{});
    }
    if (value.is_object() || value.is_array()) {
        return !containers_.empty() && std::ranges::binary_search(containers_, canonical(value));
    }
    return std::ranges::binary_search(words_, value.text);
}

bool ValueSet::contains_string(std::string_view text) const {
    return std::ranges::binary_search(strings_, text, std::less{});
}

} // namespace feedlog::filtering
