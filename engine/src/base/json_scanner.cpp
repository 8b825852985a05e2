#include "base/json_scanner.hpp"

#include "base/invalid_input.hpp"
#include "base/unicode.hpp"

#include <feedlog/text.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace feedlog {
namespace {

constexpr std::string_view cut_short = "the input ends in the middle of the JSON";

/// The last few characters of the line that `text` ends in, for finding a place in a long line.
std::string_view line_tail(std::string_view text) {
    constexpr std::size_t shown = 30;
    text.remove_prefix(text.size() - std::min(text.size(), shown));
    text.remove_prefix(text.rfind('\n') + 1);
    while (!text.empty() && (is_json_space(text[0]) || character_size(text) == 0)) {
        text.remove_prefix(1);
    }
    return text;
}

} // namespace

std::string unexpected_byte(char found, std::string_view expected) {
    switch (found) {
    case '\0':
    case '\xFE':
    case '\xFF':
        return "the input looks like UTF-16, UTF-32 or binary data: save it as UTF-8";
    case '/':
    case '#':
        return "JSON allows no comments: remove this one";
    default:
        return fmt::format("invalid JSON: expected {} but found {}", expected, quote({&found, 1}));
    }
}

std::string JsonValue::to_text() const {
    if (!is_string()) {
        return std::string{text};
    }
    if (text.find('\\') == std::string_view::npos) {
        return std::string{inside()};
    }
    return std::string{boost::json::parse(text).get_string().subview()};
}

std::string_view JsonValue::compact(std::string& scratch) const {
    if (compact_size == text.size()) {
        return text;
    }
    scratch.resize(compact_size);
    write_compact(scratch.data());
    return scratch;
}

char* JsonValue::write_compact(char* out) const {
    if (compact_size == text.size()) {
        return out + text.copy(out, text.size());
    }
    bool in_string = false;
    bool escaped = false;
    for (const char c : text) {
        if (in_string || !is_json_space(c)) {
            *out++ = c;
        }
        in_string = in_string != (c == '"' && !escaped);
        escaped = c == '\\' && !escaped;
    }
    return out;
}

JsonScanner::JsonScanner(std::string_view text, std::size_t depth)
    : begin_{text.data()}, at_{begin_}, end_{begin_ + text.size()}, depth_{depth} {
    if (text.starts_with(byte_order_mark)) {
        at_ += byte_order_mark.size();
    }
}

void JsonScanner::expect_end() {
    peek();
    if (at_ != end_) {
        fail_expecting("nothing more");
    }
}

[[gnu::flatten]] void JsonScanner::skip_value() {
    // A copy whose address nothing takes stays in registers.
    JsonScanner scanner = *this;
    scanner.walk_value();
    at_ = scanner.at_;
    spaces_ = scanner.spaces_;
}

inline void JsonScanner::walk_value() {
    std::array<char, max_nesting + 1> closers; // For each level that is open.
    const std::size_t outside = depth_;
    do {
        bool more = false;
        if (const char first = peek(); first == '{' || first == '[') {
            const char closer = first == '{' ? '}' : ']';
            more = enter(closer);
            if (more) {
                closers[depth_] = closer;
            }
        } else {
            skip_scalar(first);
        }
        while (!more && depth_ != outside) {
            more = next(closers[depth_]);
        }
        if (more && closers[depth_] == '}') {
            name();
        }
    } while (depth_ != outside);
}

inline void JsonScanner::skip_scalar(char first) {
    switch (first) {
    case '"':
        string();
        break;
    case 't':
        skip_word("true");
        break;
    case 'f':
        skip_word("false");
        break;
    case 'n':
        skip_word("null");
        break;
    default:
        skip_number();
    }
}

[[gnu::noinline]] const char* JsonScanner::end_of_string(JsonScanner scanner) {
    while (!scanner.take('"')) {
        scanner.skip_character();
        scanner.at_ += plain_prefix(scanner.rest());
    }
    return scanner.at_;
}

void JsonScanner::skip_character() {
    if (at_ == end_) {
        fail(cut_short);
    }
    if (take('\\')) {
        skip_escape();
    } else if (static_cast<unsigned char>(*at_) < ' ') {
        fail(fmt::format("a string holds the control character {}: close the string, or write the "
                         "character as an escape",
                         quote({at_, 1})));
    } else if (const std::size_t size = character_size(rest()); size != 0) {
        at_ += size;
    } else {
        fail(fmt::format("the byte {} is not UTF-8: if the input is Latin-1 or Windows-1252, save "
                         "it as UTF-8",
                         printable({at_, 1})));
    }
}

void JsonScanner::skip_escape() {
    if (at_ == end_) {
        fail(cut_short);
    }
    if (!take('u')) {
        if (std::string_view{R"("\/bfnrt)"}.find(*at_) == std::string_view::npos) {
            fail(R"(a string holds an unknown escape: write a backslash as \\)");
        }
        ++at_;
        return;
    }
    const auto is_high = [](unsigned unit) { return unit >> 10 == 0xD800 >> 10; };
    const auto is_low = [](unsigned unit) { return unit >> 10 == 0xDC00 >> 10; };
    const unsigned unit = code_unit();
    if (is_low(unit) || (is_high(unit) && !(take('\\') && take('u') && is_low(code_unit())))) {
        fail("a string holds half of a surrogate pair: write the whole character");
    }
}

unsigned JsonScanner::code_unit() {
    unsigned unit = 0;
    const std::string_view digits = rest().substr(0, 4);
    if (std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16).ptr - at_ != 4) {
        fail(R"(a string holds a \u that lacks its four hex digits)");
    }
    at_ += 4;
    return unit;
}

void JsonScanner::skip_number() {
    if (!take('-') && (at_ == end_ || !is_digit(*at_))) {
        fail_expecting("a value");
    }
    if (!take('0')) {
        skip_digits();
    }
    if (take('.')) {
        skip_digits();
    }
    if (take('e') || take('E')) {
        if (!take('+')) {
            take('-');
        }
        skip_digits();
    }
}

inline void JsonScanner::skip_digits() {
    if (at_ == end_ || !is_digit(*at_)) {
        fail_expecting("a digit");
    }
    at_ = std::ranges::find_if_not(at_, end_, is_digit);
}

void JsonScanner::skip_word(std::string_view word) {
    if (!rest().starts_with(word)) {
        fail_expecting("a value");
    }
    at_ += word.size();
}

[[gnu::noinline]] void JsonScanner::refuse(std::string_view read, std::string_view cause) {
    const std::string_view before = line_tail(read);
    throw InvalidInput{before.empty() ? std::string{cause}
                                      : fmt::format("{} (after `{}`)", cause, printable(before)),
                       read.data() + read.size()};
}

[[gnu::noinline]] void JsonScanner::refuse_token(std::string_view read, std::string_view unread,
                                                 std::string_view expected) {
    // Python and some other languages write these by default.
    if (unread.starts_with("NaN") || unread.starts_with("Infinity")) {
        refuse(read, "JSON has no NaN or Infinity: write null or a string in its place");
    }
    refuse(read, unread.empty() ? fmt::format("{}: expected {}", cut_short, expected)
                                : unexpected_byte(unread[0], expected));
}

[[gnu::noinline]] void JsonScanner::refuse_nesting(const char* place) {
    throw InvalidInput{
        fmt::format("the event is nested more than {} levels deep: flatten it, or send "
                    "the data as a string",
                    max_nesting),
        place, ErrorCode::too_large};
}

} // namespace feedlog
