#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// A test on events: a CloudEvents Subscriptions API expression, with the further dialect `data`.
/// It is immutable and cheap to copy, and any thread may use it.
class Filter {
public:
    /// Matches every event.
    Filter() = default;

    /// Reads an expression, or an array of expressions that must all hold. Throws
    /// `invalid_argument` with the place and the cause.
    static Filter parse(std::string_view json);

    /// Matches events whose attribute is exactly one of `values`. With no values, it matches all.
    static Filter any_of(std::string_view attribute, const std::vector<std::string>& values);

    /// Matches what both match.
    friend Filter operator&&(const Filter& left, const Filter& right);

    /// Whether there is nothing to test.
    bool empty() const noexcept { return !root_; }

    /// `event_json` is one valid event, such as `Event::json()`.
    bool matches(std::string_view event_json) const;

    /// How many regexes it holds. Each can come to take a mebibyte, however short it is.
    std::size_t regexes() const noexcept;

    /// If it names exact subjects, and matches no event with another, those subjects. A feed then
    /// finds the matches by its index.
    std::span<const std::string> subjects() const noexcept;

    /// Text that `parse` reads back as the same filter.
    std::string json() const;

    struct Node;

private:
    explicit Filter(std::shared_ptr<const Node> root) : root_{std::move(root)} {}

    std::shared_ptr<const Node> root_;
};

} // namespace feedlog
