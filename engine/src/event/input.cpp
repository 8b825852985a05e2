#include "base/errors.hpp"
#include "base/json_lookup.hpp"
#include "base/unicode.hpp"
#include "event/validator.hpp"
#include "event/value_buffer.hpp"

#include <feedlog/input.hpp>
#include <feedlog/text.hpp>

#include <algorithm>
#include <optional>

namespace feedlog {
namespace {

std::size_t line_breaks(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

} // namespace

class InputParser::State {
public:
    explicit State(InputOptions options) : options_{std::move(options)} {
        if (options_.subject_from.empty()) {
            return;
        }
        require(!options_.wrap_type.empty(),
                "a subject can be taken only from plain records: give their type too");
        subject_.emplace(options_.subject_from);
    }

    void write(std::string_view piece, Drafts& drafts) {
        with_error_location([&] {
            while (!piece.empty()) {
                piece.remove_prefix(buffer_.empty() ? step(piece, drafts) : collect(piece, drafts));
            }
        });
    }

    void finish(Drafts& drafts) {
        with_error_location([&] {
            if (!buffer_.empty()) {
                add_collected(drafts);
            }
            check_no_partial_mark();
            if (place_ != Place::outside_array) {
                throw InvalidInput{"the input ends in the middle of an array: close it with ]"};
            }
        });
    }

private:
    enum class Place { outside_array, after_bracket, after_element, after_comma };

    template <typename Work>
    void with_error_location(Work work) {
        if (failure_) {
            throw Error{*failure_};
        }
        try {
            work();
        } catch (const InvalidInput& refusal) {
            // An error's place points into the buffer, which starts on the current line.
            const char* const start = buffer_.text().data();
            const char* const place = refusal.place() ? refusal.place() : start;
            failure_ = refusal.of_event(index_, line_ + line_breaks({start, place}));
            throw Error{*failure_};
        }
    }

    /// Takes the event or the one byte that starts `piece`, and returns how many bytes it took.
    std::size_t step(std::string_view piece, Drafts& drafts) {
        if (take_mark(piece[0]) || take_punctuation(piece[0])) {
            return 1;
        }
        if (piece[0] == '{') {
            try {
                return add(piece, false, drafts);
            } catch (const InvalidInput&) {
                // The event may only be incomplete, so buffer it. If it is invalid, it fails again
                // then.
                return collect(piece, drafts);
            }
        }
        return collect(piece, drafts);
    }

    /// A byte order mark may stand before any event, since files get concatenated.
    bool take_mark(char c) {
        if (place_ == Place::outside_array && c == byte_order_mark[mark_bytes_]) {
            mark_bytes_ = (mark_bytes_ + 1) % byte_order_mark.size();
            return true;
        }
        check_no_partial_mark();
        return false;
    }

    void check_no_partial_mark() const {
        if (mark_bytes_ != 0) {
            throw InvalidInput{unexpected_byte(byte_order_mark[0], "an event")};
        }
    }

    bool take_punctuation(char c) {
        if (is_json_space(c)) {
            line_ += c == '\n' ? 1 : 0;
        } else if (c == '[' && place_ == Place::outside_array) {
            place_ = Place::after_bracket;
        } else if (c == ']' && place_ == Place::after_comma) {
            line_ = comma_line_;
            throw InvalidInput{std::string{trailing_comma}};
        } else if (c == ']' && place_ != Place::outside_array) {
            place_ = Place::outside_array;
        } else if (c == ',' && place_ == Place::after_element) {
            place_ = Place::after_comma;
            comma_line_ = line_;
        } else if (c == ',' && place_ == Place::outside_array) {
            throw InvalidInput{"a trailing comma, or one between events that are not in an array: "
                               "remove it, or put [ and ] around the events"};
        } else if (place_ == Place::after_element) {
            throw InvalidInput{unexpected_byte(c, "a comma or ]")};
        } else {
            return false;
        }
        return true;
    }

    std::size_t collect(std::string_view piece, Drafts& drafts) {
        const std::size_t taken = buffer_.write(piece, drafts.options().max_event_bytes);
        if (buffer_.complete()) {
            add_collected(drafts);
        }
        return taken;
    }

    void add_collected(Drafts& drafts) {
        add(buffer_.text(), true, drafts);
        buffer_ = {};
    }

    /// Adds the event that starts `text`, or is all of it if `whole`, and returns its length.
    std::size_t add(std::string_view text, bool whole, Drafts& drafts) {
        Validator validator{drafts};
        const bool wraps = !options_.wrap_type.empty();
        JsonScanner scanner{text, wraps ? 1U : 0U};
        if (wraps) {
            wrap(scanner.value(), validator);
        } else {
            validator.read(scanner);
        }
        if (whole) {
            scanner.expect_end();
        }
        validator.commit();

        ++index_;
        if (scanner.spaces_read() != 0) {
            line_ += line_breaks(text.substr(0, scanner.bytes_read()));
        }
        if (place_ != Place::outside_array) {
            place_ = Place::after_element;
        }
        return scanner.bytes_read();
    }

    void wrap(const JsonValue& record, Validator& validator) const {
        validator.add_text("type", options_.wrap_type);
        if (subject_) {
            const auto subject = subject_->find(record);
            if (subject && subject->is_string()) {
                validator.add("subject", *subject);
            } else if (subject && subject->is_number()) {
                validator.add_text("subject", subject->text);
            } else {
                throw InvalidInput{"the record has no string or number at " +
                                   quote(options_.subject_from) +
                                   R"( to be its "subject": add one, or point to another member)"};
            }
        }
        validator.add("data", record);
    }

    InputOptions options_;
    std::optional<JsonPointer> subject_;
    ValueBuffer buffer_;
    Place place_ = Place::outside_array;
    std::size_t mark_bytes_ = 0;
    std::size_t index_ = 0;
    std::size_t line_ = 1;
    std::size_t comma_line_ = 1;
    std::optional<Error> failure_;
};

InputParser::InputParser(InputOptions options)
    : state_{std::make_unique<State>(std::move(options))} {}
InputParser::InputParser(InputParser&&) noexcept = default;
InputParser& InputParser::operator=(InputParser&&) noexcept = default;
InputParser::~InputParser() = default;

void InputParser::write(std::string_view piece, Drafts& drafts) {
    state_->write(piece, drafts);
}

void InputParser::finish(Drafts& drafts) {
    state_->finish(drafts);
}

} // namespace feedlog
