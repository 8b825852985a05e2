#include "support/failure.hpp"

#include <feedlog/filter.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <random>

namespace feedlog {
namespace {

constexpr std::string_view order =
    R"({"id":"1-0","type":"order.placed","subject":"caf\u00e9\/7","rush":true,"rank":-12,)"
    R"("zero":-0,"data":{"region":"north","total":120}})";

/// Every match also checks that the filter means the same once written and read back.
bool matches(std::string_view filter, std::string_view event = order) {
    const Filter parsed = Filter::parse(filter);
    const bool result = parsed.matches(event);
    CHECK(Filter::parse(parsed.json()).matches(event) == result);
    return result;
}

bool at(std::string_view path, std::string_view data) {
    return matches(fmt::format(R"({{"data":{{"path":"{}"}}}})", path),
                   fmt::format(R"({{"type":"t","data":{}}})", data));
}

bool passes(std::string_view data, std::string_view tests) {
    return matches(fmt::format(R"({{"data":{{"path":"",{}}}}})", tests),
                   fmt::format(R"({{"type":"t","data":{}}})", data));
}

void check_order(const std::string& left, const std::string& right, std::strong_ordering expected) {
    CAPTURE(left, right);
    CHECK(passes(left, R"("eq":)" + right) == std::is_eq(expected));
    CHECK(passes(left, R"("lt":)" + right) == std::is_lt(expected));
    CHECK(passes(left, R"("lte":)" + right) == std::is_lteq(expected));
    CHECK(passes(left, R"("gt":)" + right) == std::is_gt(expected));
    CHECK(passes(left, R"("gte":)" + right) == std::is_gteq(expected));
    CHECK(passes("[" + left + "]", R"("eq":[)" + right + "]") == std::is_eq(expected));
}

std::string list_of(std::size_t count, const std::string& item) {
    return fmt::format("[{}]", fmt::join(std::vector(count, item), ","));
}

std::string negated(std::size_t times) {
    std::string filter;
    for (std::size_t i = 0; i < times; ++i) {
        filter += R"({"not":)";
    }
    return filter + R"({"exact":{"rush":"true"}})" + std::string(times, '}');
}

std::string with_regex(std::string_view pattern) {
    return fmt::format(R"({{"data":{{"path":"/region","regex":"{}"}}}})", pattern);
}

} // namespace

TEST_CASE("an empty filter matches every event") {
    const Filter filter = GENERATE(Filter{}, Filter::parse(" [ ] "), Filter::any_of("type", {}));
    CHECK(filter.empty());
    CHECK(filter.matches(order));
    CHECK(filter.json() == "[]");
}

TEST_CASE("a filter compares every attribute it names with escapes undone") {
    CHECK(matches(R"({"exact":{"TYPE":"order\u002eplaced","subject":"café/7"}})"));
    CHECK(matches(R"({"prefix":{"type":"order.","subject":"café"}})"));
    CHECK(matches(R"({"suffix":{"type":"order.placed","subject":"é/7"}})"));
    CHECK_FALSE(matches(R"({"exact":{"type":"order.placed","subject":"café"}})"));
    CHECK_FALSE(matches(R"({"exact":{"type":"Order.placed"}})"));
    CHECK_FALSE(matches(R"({"prefix":{"type":"placed"}})"));
    CHECK_FALSE(matches(R"({"suffix":{"type":"order"}})"));
}

TEST_CASE("a filter sees boolean and integer attributes as canonical strings") {
    CHECK(matches(R"({"exact":{"rush":"true","rank":"-12","zero":"0"}})"));
    CHECK(matches(R"({"prefix":{"rank":"-1"}})"));
    CHECK_FALSE(matches(R"({"exact":{"rank":"-12.0"}})"));
}

TEST_CASE("a missing attribute fails a filter's comparison") {
    CHECK_FALSE(matches(R"({"exact":{"region":"north"}})"));
    CHECK(matches(R"({"not":{"exact":{"region":"north"}}})"));
    CHECK_FALSE(matches(R"({"exact":{"a":"null"}})", R"({"type":"t","a":null})"));
}

TEST_CASE("filter expressions combine as logic has it") {
    const bool a = GENERATE(false, true);
    const bool b = GENERATE(false, true);
    const auto* other = GENERATE(R"({"exact":{"b":"true"}})", R"({"prefix":{"b":"t"}})",
                                 R"({"exact":{"type":"t","b":"true"}})");
    const auto event = fmt::format(R"({{"type":"t","a":{},"b":{}}})", a, b);
    const auto list = fmt::format(R"([{{"exact":{{"a":"true"}}}},{}])", other);
    CHECK(matches(list, event) == (a && b));
    CHECK(matches(R"({"all":)" + list + "}", event) == (a && b));
    CHECK(matches(R"({"any":)" + list + "}", event) == (a || b));
    CHECK(matches(R"({"not":{"any":)" + list + "}}", event) == !(a || b));
    const Filter joined = Filter{} && Filter::any_of("A", {"true"}) && Filter::parse(other) &&
                          Filter::any_of("type", {"t", "u"}) && Filter{};
    CHECK(matches(joined.json(), event) == (a && b));
}

TEST_CASE("a filter reads no further than the attribute it needs") {
    CHECK(matches(R"({"exact":{"type":"t"}})", R"({"type":"t","data":unreadable)"));
}

TEST_CASE("a filter lists thousands of values as one test") {
    std::vector<std::string> values;
    values.reserve(10'000);
    for (int i = 0; i < 10'000; ++i) {
        values.push_back(fmt::format("\"{}\\", i));
    }
    const Filter filter = Filter::any_of("subject", values);
    CHECK(filter.matches(R"({"subject":"\"7312\\"})"));
    CHECK_FALSE(filter.matches(R"({"subject":"\"10000\\"})"));
    CHECK_FAILS(Filter::any_of("a\"b", {"x"}), invalid_argument, "is not an attribute name");
    CHECK_FAILS(Filter::any_of("type", {"x", ""}), invalid_argument, "is empty");
    CHECK_FAILS(Filter::any_of("type", {"\xFF"}), invalid_argument, "UTF-8");
}

TEST_CASE("a data filter with no test asks that the path exists") {
    CHECK(at("", "null"));
    CHECK(at("/a~1b/1/~0", R"({"a\/b":[0,{"~":null}]})"));
    CHECK_FALSE(at("/2", "[0,1]"));
    CHECK_FALSE(at("/a", R"("{\"a\":1}")"));
    CHECK_FALSE(matches(R"({"data":{"path":""}})", R"({"type":"t","data_base64":"e30="})"));
}

TEST_CASE("a data filter compares numbers exactly") {
    // Each row is one number, and the rows rise.
    const std::vector<std::vector<std::string>> rows{{"-1e400"},
                                                     {"-1.5", "-15E-1"},
                                                     {"0", "-0", "0.00e99"},
                                                     {"1e-400"},
                                                     {"0.05", "5e-2", "0.0005e+02"},
                                                     {"1", "1.0"},
                                                     {"1.00000000000000000000001"},
                                                     {"100", "1e2", "10.0e1"},
                                                     {"9007199254740992"},
                                                     {"9007199254740993", "9.007199254740993e15"},
                                                     {"1e400", "10e399"},
                                                     {"1.1e400"}};
    for (std::size_t i = 0; i < rows.size(); ++i) {
        for (std::size_t j = 0; j < rows.size(); ++j) {
            for (const auto& spelling : rows[i]) {
                check_order(spelling, rows[j].back(), i <=> j);
            }
        }
    }
    CHECK(passes("0.001e99999999999999999999999", R"("gt":9e999999999999999)"));
    CHECK(passes("1e-99999999999999999999999", R"("gt":0,"lt":1e-999999999999999)"));
}

TEST_CASE("a data filter orders random spellings as their values") {
    std::mt19937 random{7};
    const auto spell = [&](int hundredths) {
        const int shift = static_cast<int>(random() % 7) - 3;
        return fmt::format("{:.6f}e{}", hundredths * std::pow(10.0, shift - 2), -shift);
    };
    for (int round = 0; round < 200; ++round) {
        const int left = static_cast<int>(random() % 241) - 120;
        const int right = left + static_cast<int>(random() % 7) - 3;
        const std::string spelling = spell(left);
        check_order(spelling, spell(right), left <=> right);
    }
}

TEST_CASE("a data filter orders strings by their bytes and never across types") {
    check_order(R"("\u00e9")", R"("é")", std::strong_ordering::equal);
    check_order(R"("\u00e9")", R"("z")", std::strong_ordering::greater);
    check_order(R"("10")", R"("9")", std::strong_ordering::less);
    check_order(R"("a\u0000")", R"("a")", std::strong_ordering::greater);
    CHECK_FALSE(passes(R"("5")", R"("in":[5,true,null])"));
    CHECK_FALSE(passes(R"("5")", R"("gte":0)"));
    CHECK_FALSE(passes("5", R"("gte":"")"));
    CHECK_FALSE(passes("5", R"("regex":"5")"));
    CHECK_FALSE(passes("false", R"("in":[0,"false",null,true])"));
    CHECK(passes(GENERATE("null", "2.0", R"("")", "true"), R"("in":[true,3,2,"z","",null,1])"));
}

TEST_CASE("each test of a data filter needs one member that passes") {
    CHECK(passes(R"(["a","b"])", R"("eq":"b")"));
    CHECK(passes(R"({"a":1,"b":7})", R"("gt":5)"));
    CHECK(passes("[0,10]", R"("gte":4,"lte":6)"));
    CHECK_FALSE(passes("7", R"("gte":4,"lte":6)"));
    CHECK_FALSE(passes("[[1]]", R"("eq":1)"));
    CHECK_FALSE(passes("[]", R"("gte":0)"));
}

TEST_CASE("a data filter compares objects and arrays by content") {
    CHECK(passes(R"({"a":1.0,"b":["\u0078"]})", R"("eq":{"b":["x"], "a":1})"));
    CHECK(passes(R"([{"a":1},{"a":2}])", R"("eq":{"a":2})"));
    CHECK_FALSE(passes(R"({"a":1,"b":2})", R"("eq":{"a":1})"));
    CHECK_FALSE(passes("[1,2]", R"("eq":[2,1])"));
    CHECK_FALSE(passes("[]", R"("eq":{})"));
}

TEST_CASE("a data filter looks at keys or at JSON text when asked") {
    CHECK(passes(R"({"\u0061":"b"})", R"("on":"keys","eq":"a")"));
    CHECK_FALSE(passes(R"({"a":"b"})", R"("on":"keys","eq":"b")"));
    CHECK_FALSE(passes(R"(["a"])", R"("on":"keys","regex":"")"));
    CHECK(passes(R"({"a": [1.0, "x y"]})", R"("eq":"{\"a\":[1.0,\"x y\"]}","on":"json")"));
    CHECK(passes("404", R"("on":"json","regex":"^4")"));
}

TEST_CASE("a filter's regex is sought anywhere and does not backtrack") {
    CHECK(passes(R"("un caf\u00e9")", R"("regex":"caf\\pL$")"));
    CHECK_FALSE(passes(R"("un café")", R"("regex":"^caf")"));
    CHECK_FALSE(passes('"' + std::string(100'000, 'a') + "!\"", R"("regex":"^(a+)+$")"));
}

TEST_CASE("a filter is written as it was spelled less white space") {
    CHECK(Filter::parse("\xEF\xBB\xBF{ \"data\": {\"path\": \"/a b\",\r\n \"eq\": 1.0E400} }\n")
              .json() == R"({"data":{"path":"/a b","eq":1.0E400}})");
}

TEST_CASE("a bad filter is refused with the place and the cause") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"", "filter at byte 1: "},
        {R"({"all":[],})", "at byte 10: JSON allows no trailing comma"},
        {"[] []", "at byte 4: "},
        {"{}", "filter: must be an object that is not empty"},
        {"[[]]", "at /0: must be an object"},
        {R"({"sql":"true"})", R"("sql" is not a dialect)"},
        {R"({"not":{},"all":[]})", "has one dialect"},
        {R"({"not":[]})", "at /not: must be an object"},
        {R"({"all":[]})", "at /all: must be an array that is not empty"},
        {R"({"any":{"a":1}})", "at /any: must be an array"},
        {R"({"exact":{}})", "at /exact: must be an object that is not empty"},
        {R"({"any":[{"exact":{"a":1}}]})", "at /any/0/exact/a: must be a string"},
        {R"({"prefix":{"a":""}})", R"(at /prefix/a: the value for "a" is empty)"},
        {R"({"suffix":{"a":"\n"}})", "no control character"},
        {R"({"exact":{"a":"\ud800"}})", "filter at byte"},
        {R"({"exact":{"":"x"}})", "is not an attribute name"},
        {R"({"exact":{"a-b":"x"}})", R"(at /exact: "a-b" is not an attribute name)"},
        {R"({"exact":{"Data":"x"}})", R"("data" is not an attribute)"},
        {R"({"exact":{"a":"x","a":"y"}})", R"("a" is given twice)"},
        {R"({"data":{"eq":1}})", R"(at /data: "path" is missing)"},
        {R"({"data":{"path":1}})", "at /data/path: must be a string"},
        {R"({"data":{"path":"a.b"}})", R"(at /data/path: "a.b" is not a JSON Pointer)"},
        {R"({"data":{"path":"","ne":1}})", R"(at /data: "ne" is not a member)"},
        {R"({"data":{"path":"","in":[]}})", "at /data/in: must be an array that is not empty"},
        {R"({"data":{"path":"","lt":null}})", "at /data/lt: must be a number or a string"},
        {R"({"data":{"path":"","eq":1e1000000000000000}})", "more than 15 digits"},
        {R"({"data":{"path":"","on":"key","eq":"a"}})", R"(at /data/on: must be "keys")"},
        {R"({"data":{"path":"","on":"keys"}})", "at /data/on: needs a test"},
        {R"({"data":{"path":"","on":"keys","in":["a",1]}})", "at /data/in/1: must be a string"},
        {with_regex("(a"), "at /data/regex: RE2 cannot compile the regex: \"missing )"}};
    for (const auto& [filter, message] : cases) {
        CAPTURE(filter);
        CHECK_FAILS(Filter::parse(filter), invalid_argument, message);
    }
}

TEST_CASE("a filter is accepted at each limit and refused past it") {
    const std::string padded = negated(0) + std::string((1U << 20U) - negated(0).size(), ' ');
    CHECK(matches(padded));
    CHECK_FAILS(Filter::parse(padded + ' '), invalid_argument, "the limit is 1048576");

    const Filter deepest = Filter::parse(negated(62));
    CHECK((deepest && Filter::parse(negated(0))).matches(order));
    CHECK_FAILS(Filter::parse(negated(63)), invalid_argument, "more than 64 levels");
    CHECK_FAILS(Filter::parse(std::string(100'000, '[')), invalid_argument, "more than 64 levels");

    const Filter fullest = Filter::parse(list_of(256, R"({"data":{"path":""}})"));
    CHECK(fullest.matches(order));
    CHECK_FAILS(fullest && deepest, invalid_argument, "at most 256 tests");

    CHECK(matches(list_of(16, with_regex("or"))));
    CHECK_FAILS(Filter::parse(list_of(17, with_regex("or"))), invalid_argument, "16 regexes");
    CHECK_FALSE(matches(with_regex(std::string(4096, 'a'))));
    CHECK_FAILS(Filter::parse(with_regex(std::string(4097, 'a'))), invalid_argument, "4096 bytes");
    CHECK_FAILS(Filter::parse(list_of(11, with_regex("a{1000}"))), invalid_argument,
                "10000 instructions");
    CHECK_FAILS(Filter::parse(with_regex(R"(\\pL{1000})")), invalid_argument, "too large");
}

} // namespace feedlog
