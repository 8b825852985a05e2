#include "support/failure.hpp"

#include <feedlog/id.hpp>

namespace feedlog {

TEST_CASE("ids compare as numbers") {
    CHECK(Id::parse("5-9") < Id::parse("5-10"));
    CHECK(Id::parse("9-99") < Id::parse("10-0"));
}

TEST_CASE("the largest id is read and written") {
    const std::string largest = "18446744073709551615-18446744073709551615";
    CHECK(to_string(Id::parse(largest)) == largest);
}

TEST_CASE("a malformed id is refused") {
    const auto* text = GENERATE("", "5", "5-", "-5", "5--1", "+5-1", " 5-1", "5-1 ", "5-1-2", "a-b",
                                "18446744073709551616-0", "0-18446744073709551616");
    CHECK_FAILS(Id::parse(text), invalid_argument, "is not an id");
}

TEST_CASE("a position gives back the text it was made from") {
    const std::string text = GENERATE("", "$", "5-1", "2026-01", "1c6b8c6e-d8d0");
    const auto position = Position::from_text(text);
    CHECK(to_string(position) == text);
    CHECK(position.is_oldest() == text.empty());
    CHECK(position.is_tip() == (text == "$"));
    CHECK(position.id().has_value() == (text == "5-1"));
}

} // namespace feedlog
