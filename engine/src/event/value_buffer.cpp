#include "event/value_buffer.hpp"

#include "event/validator.hpp"

namespace feedlog {
namespace {

/// The longest spelling of a counted byte: base64 with every character as a six-byte escape.
constexpr std::size_t max_expansion = 8;

/// Room for the members that are not counted, and for blank lines.
constexpr std::size_t slack_bytes = std::size_t{64} << 10;

bool is_one_of(char c, std::string_view set) {
    return set.find(c) != std::string_view::npos;
}

} // namespace

std::size_t ValueBuffer::write(std::string_view piece, std::size_t max_event_bytes) {
    std::size_t taken = 0;
    while (taken < piece.size() && !complete_) {
        const char c = piece[taken];
        if (in_bare_word() && (is_json_space(c) || is_one_of(c, R"(,[]{}")"))) {
            complete_ = true;
            break;
        }
        if (in_string_) {
            take_in_string(c);
        } else {
            take_between_strings(c);
        }
        ++taken;
        if (text_.size() > slack_bytes &&
            (text_.size() - slack_bytes) / max_expansion > max_event_bytes) {
            throw event_too_large(max_event_bytes);
        }
    }
    return taken;
}

bool ValueBuffer::in_bare_word() const {
    return depth_ == 0 && !in_string_ && !text_.empty();
}

void ValueBuffer::take_in_string(char c) {
    text_ += c;
    in_string_ = escaped_ || c != '"';
    escaped_ = !escaped_ && c == '\\';
    complete_ = c == '\n' || (!in_string_ && depth_ == 0);
}

void ValueBuffer::take_between_strings(char c) {
    if (is_json_space(c)) {
        if (c == '\n' || !is_json_space(text_.back())) {
            text_ += c;
        }
        return;
    }
    text_ += c;
    if (c == '{' || c == '[') {
        // After a line that lacks its closing brace, the lines that follow must not pile up here.
        complete_ = !is_one_of(last_token_, ":,[") || depth_ == max_nesting;
        ++depth_;
    } else if (c == '}' || c == ']') {
        depth_ -= depth_ > 0 ? 1 : 0;
        complete_ = depth_ == 0;
    } else {
        in_string_ = c == '"';
        complete_ = c == '\0' || c == '/';
    }
    last_token_ = c;
}

} // namespace feedlog
