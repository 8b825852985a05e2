#pragma once

#include "base/plain_text.hpp"

#include <cstddef>
#include <string>
#include <string_view>

namespace feedlog {

/// How deep objects and arrays nest in an event, whose own object is the first level.
inline constexpr std::size_t max_nesting = 256;

inline bool is_json_space(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

/// A valid JSON value, as it is spelled.
struct JsonValue {
    std::string_view text;
    std::size_t compact_size = 0; ///< Its bytes without the white space between tokens.
    bool plain = false;           ///< A string of printable ASCII with no escapes.

    bool is_string() const { return text[0] == '"'; }
    bool is_number() const { return text[0] == '-' || (text[0] >= '0' && text[0] <= '9'); }
    bool is_boolean() const { return text[0] == 't' || text[0] == 'f'; }
    bool is_null() const { return text[0] == 'n'; }
    bool is_object() const { return text[0] == '{'; }
    bool is_array() const { return text[0] == '['; }

    /// What stands between a string's quotes.
    std::string_view inside() const { return {text.data() + 1, text.size() - 2}; }

    /// A string with its escapes undone, and any other value as it is spelled.
    std::string to_text() const;

    /// A string's text. Only a string with escapes is copied, into `scratch`.
    std::string_view unescaped(std::string& scratch) const {
        const bool is_literal = plain || text.find('\\') == std::string_view::npos;
        return is_literal ? inside() : std::string_view{scratch = to_text()};
    }

    /// The value without white space. Only a value that has some is copied, into `scratch`.
    std::string_view compact(std::string& scratch) const;

    /// Writes `compact_size` bytes, and returns their end.
    char* write_compact(char* out) const;
};

/// Walks JSON text and validates it on the way. Unlike a parser it converts nothing, so every value
/// keeps its spelling. Values are views of the text, which must outlive them. Malformed JSON throws
/// `InvalidInput`.
///
///     for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
///         const JsonValue name = scanner.name();
///         const JsonValue value = scanner.value();
///     }
class JsonScanner {
public:
    /// `depth` is the number of levels around the text. A byte order mark is skipped.
    explicit JsonScanner(std::string_view text, std::size_t depth = 0);

    /// The first byte of the next token, or 0 at the end.
    char peek() {
        for (; at_ != end_; ++at_, ++spaces_) {
            if (*at_ > ' ' || !is_json_space(*at_)) {
                return *at_;
            }
        }
        return '\0';
    }

    /// Steps into the object or array that `peek` showed, and tells whether it holds anything.
    bool enter(char closer);

    /// Steps over the comma or the closer after an item, and tells whether another item follows.
    bool next(char closer);

    /// Reads a member's name and its colon.
    JsonValue name();

    JsonValue value();

    /// Throws unless only white space is left.
    void expect_end();

    std::size_t bytes_read() const { return static_cast<std::size_t>(at_ - begin_); }
    std::size_t spaces_read() const { return spaces_; }

private:
    bool take(char c);
    bool leave(char closer);
    void skip_value();
    void walk_value();
    void skip_scalar(char first);
    JsonValue string();
    void skip_character();
    void skip_escape();
    unsigned code_unit();
    void skip_number();
    void skip_digits();
    void skip_word(std::string_view word);
    std::string_view rest() const { return {at_, end_}; }
    [[noreturn]] void fail(std::string_view cause) const { refuse({begin_, at_}, cause); }
    [[noreturn]] void fail_expecting(std::string_view expected) const {
        refuse_token({begin_, at_}, rest(), expected);
    }

    // The rare paths are static, so that they do not force a scanner out of registers.
    static const char* end_of_string(JsonScanner scanner);
    [[noreturn]] static void refuse(std::string_view read, std::string_view cause);
    [[noreturn]] static void refuse_token(std::string_view read, std::string_view unread,
                                          std::string_view expected);
    [[noreturn]] static void refuse_nesting(const char* place);

    const char* begin_;
    const char* at_;
    const char* end_;
    std::size_t depth_;
    std::size_t spaces_ = 0;
};

/// Explains a byte that stands, outside any string, where `expected` should.
std::string unexpected_byte(char found, std::string_view expected);

inline constexpr std::string_view trailing_comma = "JSON allows no trailing comma: remove it";

// These run for every token, and are inlined because a call would cost more than their work.

[[gnu::always_inline]] inline bool JsonScanner::enter(char closer) {
    if (++depth_ > max_nesting) {
        refuse_nesting(at_);
    }
    ++at_;
    return !leave(closer);
}

[[gnu::always_inline]] inline bool JsonScanner::next(char closer) {
    if (peek() != ',') {
        if (!leave(closer)) {
            fail_expecting(closer == '}' ? "a comma or }" : "a comma or ]");
        }
        return false;
    }
    const char* const comma = at_++;
    if (peek() == closer) {
        at_ = comma;
        fail(trailing_comma);
    }
    return true;
}

[[gnu::always_inline]] inline JsonValue JsonScanner::name() {
    if (peek() != '"') {
        fail_expecting("a name in double quotes");
    }
    const JsonValue name = string();
    if (peek() != ':') {
        fail_expecting("a colon");
    }
    ++at_;
    return name;
}

[[gnu::always_inline]] inline JsonValue JsonScanner::value() {
    if (peek() == '"') {
        return string();
    }
    const char* const start = at_;
    const std::size_t spaces_before = spaces_;
    skip_value();
    const std::string_view text{start, at_};
    return {text, text.size() - (spaces_ - spaces_before)};
}

[[gnu::always_inline]] inline JsonValue JsonScanner::string() {
    const char* const start = at_++;
    at_ += plain_prefix(rest());
    const bool plain = take('"');
    if (!plain) {
        at_ = end_of_string(*this);
    }
    const std::string_view text{start, at_};
    return {text, text.size(), plain};
}

inline bool JsonScanner::take(char c) {
    if (at_ == end_ || *at_ != c) {
        return false;
    }
    ++at_;
    return true;
}

inline bool JsonScanner::leave(char closer) {
    if (peek() != closer) {
        return false;
    }
    ++at_;
    --depth_;
    return true;
}

} // namespace feedlog
