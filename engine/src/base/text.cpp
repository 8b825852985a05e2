#include "base/unicode.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <boost/json/serialize.hpp>
#include <boost/nowide/utf/utf.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace feedlog {
namespace {

constexpr std::size_t max_name_bytes = 200;
constexpr std::size_t max_quoted_bytes = 200;

bool starts_with_control(std::string_view text) {
    const auto first = static_cast<unsigned char>(text[0]);
    return first < 0x20 || first == 0x7F ||
           (first == 0xC2 && text.size() > 1 && static_cast<unsigned char>(text[1]) < 0xA0);
}

std::string escape(std::string_view character) {
    const auto last = static_cast<unsigned char>(character.back());
    switch (last) {
    case '\n':
        return "\\n";
    case '\r':
        return "\\r";
    case '\t':
        return "\\t";
    default:
        return fmt::format("\\u{:04x}", last);
    }
}

/// Appends the first character of `text` in printable form, and returns the rest.
std::string_view print_character(std::string_view text, std::string& out) {
    const std::size_t size = character_size(text);
    if (size == 0) {
        out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (starts_with_control(text)) {
        out += escape(text.substr(0, size));
    } else {
        out += text.substr(0, size);
    }
    return text.substr(std::max<std::size_t>(size, 1));
}

} // namespace

std::size_t character_size(std::string_view text) {
    namespace utf = boost::nowide::utf;
    const char* next = text.data();
    const auto point = utf::utf_traits<char>::decode(next, text.data() + text.size());
    return utf::is_valid_codepoint(point) ? static_cast<std::size_t>(next - text.data()) : 0;
}

bool has_control_character(std::string_view text) {
    for (; !text.empty(); text.remove_prefix(1)) {
        if (starts_with_control(text)) {
            return true;
        }
    }
    return false;
}

bool is_utf8(std::string_view text) {
    while (!text.empty()) {
        const std::size_t size = character_size(text);
        if (size == 0) {
            return false;
        }
        text.remove_prefix(size);
    }
    return true;
}

std::string printable(std::string_view text, std::size_t max_bytes) {
    std::string out;
    while (!text.empty() && out.size() < max_bytes) {
        text = print_character(text, out);
    }
    return text.empty() ? out : out + "...";
}

std::string quote(std::string_view text) {
    return '"' + printable(text, max_quoted_bytes) + '"';
}

std::string json_string(std::string_view text) {
    return boost::json::serialize(boost::json::string_view{text});
}

void check_name(std::string_view kind, std::string_view name) {
    const auto refuse = [&](std::string_view cause) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("{} is not a valid {} name: {}", quote(name), kind, cause)};
    };
    if (name.empty() || name.size() > max_name_bytes) {
        refuse(fmt::format("it has {} bytes, and must have 1 to {}", name.size(), max_name_bytes));
    }
    if (!is_utf8(name)) {
        refuse("it is not UTF-8");
    }
    if (has_control_character(name)) {
        refuse("it holds a control character");
    }
    if (name == "." || name == "..") {
        refuse("a URL's path cannot carry it");
    }
}

} // namespace feedlog
