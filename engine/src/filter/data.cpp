#include "filter/dialects.hpp"
#include "filter/value.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace feedlog::filtering {
namespace {

constexpr std::size_t max_regex_bytes = 4096;
constexpr std::int64_t max_regex_memory = std::int64_t{1} << 20;

/// What the tests look at.
enum class Target { values, keys, json };

class Test {
public:
    virtual ~Test() = default;
    virtual bool passes_string(std::string_view text) const = 0;
    virtual bool passes_other(const JsonValue& value) const = 0;

    bool passes(const JsonValue& value) const {
        std::string scratch;
        return value.is_string() ? passes_string(value.unescaped(scratch)) : passes_other(value);
    }
};

using Tests = std::vector<std::unique_ptr<const Test>>;

class Equals final : public Test {
public:
    explicit Equals(const std::vector<JsonValue>& values) : values_{values} {}

    bool passes_string(std::string_view text) const override {
        return values_.contains_string(text);
    }
    bool passes_other(const JsonValue& value) const override {
        return values_.contains_other(value);
    }

private:
    ValueSet values_;
};

class Bound final : public Test {
public:
    explicit Bound(const Part& bound)
        : below_{bound.name.starts_with("lt")}, inclusive_{bound.name.ends_with('e')} {
        if (bound.value.is_number()) {
            number_.emplace(bound.value.text);
        } else if (bound.value.is_string()) {
            text_ = bound.text();
        } else {
            bound.refuse("must be a number or a string, since nothing else has an order");
        }
    }

    bool passes_string(std::string_view text) const override {
        return !number_ && admits(text <=> std::string_view{text_});
    }
    bool passes_other(const JsonValue& value) const override {
        return number_ && value.is_number() && admits(Decimal{value.text} <=> *number_);
    }

private:
    bool admits(std::strong_ordering order) const {
        return std::is_eq(order) ? inclusive_ : std::is_lt(order) == below_;
    }

    bool below_;
    bool inclusive_;
    std::optional<Decimal> number_;
    std::string text_;
};

class Regex final : public Test {
public:
    Regex(const Part& pattern, Budget& budget) : regex_{checked_text(pattern), options()} {
        if (!regex_.ok()) {
            pattern.refuse("RE2 cannot compile the regex: " + quote(regex_.error()));
        }
        budget.add_regex(pattern, static_cast<std::size_t>(regex_.ProgramSize()));
    }

    bool passes_string(std::string_view text) const override {
        return RE2::PartialMatch({text.data(), text.size()}, regex_);
    }
    bool passes_other(const JsonValue& /*value*/) const override { return false; }

private:
    /// The memory limit of RE2 starts to count only once the pattern is parsed.
    static std::string checked_text(const Part& pattern) {
        std::string text = pattern.text();
        if (text.size() > max_regex_bytes) {
            pattern.refuse(fmt::format("a regex has at most {} bytes", max_regex_bytes));
        }
        return text;
    }

    static RE2::Options options() {
        RE2::Options options;
        options.set_log_errors(false);
        options.set_never_capture(true);
        options.set_max_mem(max_regex_memory);
        return options;
    }

    RE2 regex_;
};

bool any_member_passes(const JsonValue& container, Target target, const Test& test) {
    const bool object = container.is_object();
    const char closer = object ? '}' : ']';
    JsonScanner scanner{container.text};
    for (bool more = scanner.enter(closer); more; more = scanner.next(closer)) {
        const JsonValue key = object ? scanner.name() : JsonValue{};
        const JsonValue value = scanner.value();
        if (test.passes(target == Target::keys ? key : value)) {
            return true;
        }
    }
    return false;
}

class Data final : public Expression {
public:
    Data(JsonPointer path, Target target, Tests tests)
        : path_{std::move(path)}, target_{target}, tests_{std::move(tests)} {}

    bool holds(Candidate& event) const override {
        const auto& data = event.data();
        const auto found = data ? path_.find(*data) : std::nullopt;
        return found &&
               std::ranges::all_of(tests_, [&](const auto& test) { return passes(*found, *test); });
    }

private:
    bool passes(const JsonValue& value, const Test& test) const {
        if (target_ == Target::json) {
            std::string scratch;
            return test.passes_string(value.compact(scratch));
        }
        if (target_ == Target::keys) {
            return value.is_object() && any_member_passes(value, target_, test);
        }
        return test.passes(value) ||
               ((value.is_object() || value.is_array()) && any_member_passes(value, target_, test));
    }

    JsonPointer path_;
    Target target_;
    Tests tests_;
};

JsonPointer read_path(const Part& path) {
    const std::string text = path.text();
    try {
        return JsonPointer{text};
    } catch (const Error& error) {
        path.refuse(error.what());
    }
}

Target read_target(const Part& on) {
    const std::string text = on.text();
    if (text != "keys" && text != "json") {
        on.refuse(R"(must be "keys" or "json": leave it out to test values)");
    }
    return text == "keys" ? Target::keys : Target::json;
}

void check_operand(const Part& operand, Target target) {
    if (target != Target::values && !operand.value.is_string()) {
        operand.refuse(R"(must be a string, since "on" makes the tests look at text)");
    }
}

std::unique_ptr<const Test> read_test(const Part& test, Target target, Budget& budget) {
    if (test.name == "eq") {
        check_operand(test, target);
        return std::make_unique<Equals>(std::vector{test.value});
    }
    if (test.name == "in") {
        std::vector<JsonValue> values;
        for (const Part& element : test.elements(R"(["new", "paid"])")) {
            check_operand(element, target);
            values.push_back(element.value);
        }
        return std::make_unique<Equals>(values);
    }
    if (test.name == "lt" || test.name == "lte" || test.name == "gt" || test.name == "gte") {
        check_operand(test, target);
        return std::make_unique<Bound>(test);
    }
    if (test.name == "regex") {
        return std::make_unique<Regex>(test, budget);
    }
    test.parent->refuse(quote(test.name) + " is not a member of \"data\": use path, eq, in, lt, "
                                           "lte, gt, gte, regex or on");
}

} // namespace

ExpressionPtr read_data(const Part& body, Budget& budget) {
    const std::vector<Part> members = body.members(R"({"path": "/total", "gte": 100})");
    const auto path = std::ranges::find(members, "path", &Part::name);
    const auto on = std::ranges::find(members, "on", &Part::name);
    const Target target = on == members.end() ? Target::values : read_target(*on);
    Tests tests;
    for (const Part& member : members) {
        if (member.name != "path" && member.name != "on") {
            tests.push_back(read_test(member, target, budget));
            budget.add_test(member);
        }
    }
    if (path == members.end()) {
        body.refuse(R"("path" is missing: give a JSON Pointer, or "" for the whole of the data)");
    }
    if (tests.empty()) {
        if (on != members.end()) {
            on->refuse(R"(needs a test beside it, such as "eq")");
        }
        budget.add_test(*path);
    }
    return std::make_unique<Data>(read_path(*path), target, std::move(tests));
}

} // namespace feedlog::filtering
