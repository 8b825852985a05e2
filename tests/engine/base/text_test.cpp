#include "support/failure.hpp"

#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

namespace feedlog {

using namespace std::chrono_literals;

TEST_CASE("only well-formed UTF-8 is UTF-8") {
    CHECK(is_utf8(""));
    CHECK(is_utf8("a\xC3\xA9\xE2\x82\xAC\xF4\x8F\xBF\xBF"));
    CHECK_FALSE(is_utf8(GENERATE("\xE9", "\x80", "\xC0\x80", "\xE2\x82", "\xE0\x80\x80",
                                 "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xC3(")));
}

TEST_CASE("printable text has escapes for control characters and stray bytes") {
    CHECK(printable("caf\xC3\xA9 \xC2\xA0") == "caf\xC3\xA9 \xC2\xA0");
    CHECK(printable("\n\r\t\x1B\x7F\xC2\x9B\xE9!") == R"(\n\r\t\u001b\u007f\u009b\xe9!)");
}

TEST_CASE("a long quotation is cut between characters") {
    CHECK(quote(std::string(200, 'a')) == '"' + std::string(200, 'a') + '"');
    CHECK(quote(std::string(201, 'a')) == '"' + std::string(200, 'a') + "...\"");
    CHECK(is_utf8(quote(std::string(199, 'a') + "\xE2\x82\xAC\xE2\x82\xAC")));
}

TEST_CASE("text becomes a JSON string") {
    CHECK(json_string("a\"\\\n\x01\xC3\xA9") == "\"a\\\"\\\\\\n\\u0001\xC3\xA9\"");
}

TEST_CASE("a name has 1 to 200 bytes of UTF-8 and no control character") {
    CHECK_NOTHROW(check_name("feed", std::string(200, 'a')));
    CHECK_NOTHROW(check_name("feed", "a/b \xC3\xA9..."));
    CHECK_FAILS(check_name("feed", std::string(201, 'a')), invalid_argument, "has 201 bytes");
    CHECK_FAILS(check_name("feed", ""), invalid_argument, "not a valid feed name");
    CHECK_FAILS(check_name("feed", "\xE9"), invalid_argument, "not UTF-8");
    CHECK_FAILS(check_name("feed", "a\xC2\x85"), invalid_argument, "control character");
    CHECK_FAILS(check_name("feed", GENERATE(".", "..")), invalid_argument, "URL");
}

TEST_CASE("a time is read with its offset and written in UTC") {
    CHECK(parse_time("1970-01-01T00:00:01.5Z") == Time{1500ms});
    CHECK(format_time(Time{1766656800123ms}) == "2025-12-25T10:00:00.123Z");
    CHECK(format_time(Time{-1ms}) == "1969-12-31T23:59:59.999Z");
    CHECK(format_time(parse_time("2024-02-29 01:30:00.1239+02:00")) == "2024-02-28T23:30:00.123Z");
    CHECK(format_time(parse_time("2016-12-31t18:59:60-05:00")) == "2017-01-01T00:00:00.000Z");
    CHECK(format_time(parse_time("9999-12-31T23:59:59z")) == "9999-12-31T23:59:59.000Z");
}

TEST_CASE("an offset may be written as strftime and databases write it") {
    CHECK(parse_time("2026-03-04T10:00:00+0000") == parse_time("2026-03-04T10:00:00Z"));
    CHECK(parse_time("2026-03-04 10:00:00 -0530") == parse_time("2026-03-04T15:30:00Z"));
    CHECK(parse_time("2026-03-04 10:00:00,25+02") == parse_time("2026-03-04T08:00:00.25Z"));
    CHECK(parse_time("2026-03-04 10:00:00 UTC") == parse_time("2026-03-04T10:00:00Z"));
}

TEST_CASE("a time that is not RFC 3339 is refused") {
    const auto* text =
        GENERATE("", "2026-12-25", "2026-12-25T10:00:00", "2026-12-25T10:00Z",
                 "2026-02-29T10:00:00Z", "1900-02-29T10:00:00Z", "2026-13-01T10:00:00Z",
                 "2026-04-31T10:00:00Z", "2026-12-00T10:00:00Z", "2026-12-25T24:00:00Z",
                 "2026-12-25T10:60:00Z", "2026-12-25T10:00:60Z", "2026-12-31T23:59:61Z",
                 "2026-12-25T10:00:00.Z", "2026-12-25T10:00:00+020", "2026-12-25T10:00:00+2400",
                 "2026-12-25T10:00:00+0260", "2026-12-25T10:00:00+2", "2026-12-25T10:00:00 CET",
                 "2026-12-25T10:00:00 ", "2026-12-25T10:00:00+24:00", "2026-12-25T10:00:00+02:60",
                 "2026-12-25T10:00:00Z ", "2026-12-25_10:00:00Z", "2026/12/25T10:00:00Z");
    CHECK_FAILS(parse_time(text), invalid_argument, "is not an RFC 3339 time");
}

TEST_CASE("a duration is read exactly and written in its largest whole unit") {
    CHECK(parse_duration("1.1s") == 1100ms);
    CHECK(parse_duration("1.5h") == 90min);
    CHECK(parse_duration("7d") == 168h);
    const std::string text = GENERATE("0s", "1500ms", "90s", "90m", "36h", "7d");
    CHECK(format_duration(parse_duration(text)) == text);
    CHECK(parse_duration(format_duration(Duration::max())) == Duration::max());
}

TEST_CASE("a malformed duration is refused") {
    const auto* text = GENERATE("", "5", "s", "-1s", "1.s", ".5s", "1e3s", "1M", "1h30m", "0.1ms",
                                "9223372036854775808ms", "106751991168d");
    CHECK_FAILS(parse_duration(text), invalid_argument, "is not a duration");
}

TEST_CASE("a size is read in decimal and binary units") {
    CHECK(parse_size("4096") == 4096);
    CHECK(parse_size("500MB") == 500'000'000);
    CHECK(parse_size("2GiB") == 2ULL << 30);
    CHECK(parse_size("1.5 MiB") == 3 << 19);
    CHECK(parse_size("18446744073709551615") == UINT64_MAX);
    const auto* text = GENERATE("", "MB", "-1", "5 apples", "18446744073709551616", "16777216TiB");
    CHECK_FAILS(parse_size(text), invalid_argument, "is not a size");
}

TEST_CASE("a size is rounded for a person") {
    CHECK(format_size(0) == "0 B");
    CHECK(format_size(1023) == "1023 B");
    CHECK(format_size(1024) == "1 KiB");
    CHECK(format_size(3 << 19) == "1.5 MiB");
    CHECK(format_size((1 << 20) - 1) == "1 MiB");
}

} // namespace feedlog
