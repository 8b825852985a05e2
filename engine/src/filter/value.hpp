#pragma once

#include "base/json_scanner.hpp"

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// How filters compare JSON values. These types view the text that they are made from.

namespace feedlog::filtering {

/// A JSON number, with every digit.
class Decimal {
public:
    explicit Decimal(std::string_view json);

    /// Whether the exponent has at most 15 digits. Comparing is exact if either side is in range.
    bool in_range() const { return in_range_; }

    /// A spelling that is the same for equal numbers.
    std::string canonical() const;

    std::strong_ordering operator<=>(const Decimal& other) const;

private:
    std::strong_ordering compare_magnitude(const Decimal& other) const;

    std::string_view digits_; ///< From the first to the last that is not 0. A point may be inside.
    std::int64_t exponent_ = 0; ///< The magnitude is 0.digits times ten to this power.
    int sign_ = 0;
    bool in_range_ = true;
};

/// Finds a value among many, however it is spelled, in logarithmic time.
class ValueSet {
public:
    explicit ValueSet(const std::vector<JsonValue>& values);

    bool contains_string(std::string_view text) const;
    bool contains_other(const JsonValue& value) const; ///< For any value but a string.

private:
    std::vector<std::string> strings_;
    std::vector<Decimal> numbers_;
    std::vector<std::string_view> words_;
    std::vector<std::string> containers_;
};

} // namespace feedlog::filtering
