#include "filter/dialects.hpp"

#include "base/unicode.hpp"
#include "event/attribute.hpp"
#include "filter/value.hpp"
#include "internal/uri.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <map>
#include <set>

namespace feedlog::filtering {
namespace {

constexpr std::string_view sample_filter = R"({"exact": {"type": "order.placed"}})";
constexpr std::string_view list_example = R"([{"exact": {"type": "order.placed"}}])";

using Expressions = std::vector<ExpressionPtr>;

/// Holds if the event has the attribute, and `test` accepts its canonical string.
template <class Test>
class OnAttribute final : public Expression {
public:
    /// `exact` are all the values that `test` accepts, if it is a test for equality.
    OnAttribute(std::string name, Test test, std::vector<JsonValue> exact)
        : name_{std::move(name)}, test_{std::move(test)},
          subjects_{name_ == "subject" ? std::move(exact) : std::vector<JsonValue>{}} {}

    std::vector<std::string> subjects() const override {
        std::vector<std::string> texts(subjects_.size());
        std::ranges::transform(subjects_, texts.begin(), &JsonValue::to_text);
        return texts;
    }

    bool holds(Candidate& event) const override {
        const auto value = event.attribute(name_);
        if (!value || value->is_null()) {
            return false;
        }
        if (value->is_string()) {
            std::string scratch;
            return test_(value->unescaped(scratch));
        }
        return test_(value->text == "-0" ? "0" : value->text);
    }

private:
    std::string name_;
    Test test_;
    std::vector<JsonValue> subjects_;
};

template <class Test>
ExpressionPtr on_attribute(const std::string& name, Test test, std::vector<JsonValue> exact = {}) {
    return std::make_unique<OnAttribute<Test>>(name, std::move(test), std::move(exact));
}

class Not final : public Expression {
public:
    explicit Not(ExpressionPtr inner) : inner_{std::move(inner)} {}

    bool holds(Candidate& event) const override { return !inner_->holds(event); }

private:
    ExpressionPtr inner_;
};

enum class Need { all, any };

class Group final : public Expression {
public:
    Group(Need need, Expressions items) : need_{need}, items_{std::move(items)} {}

    bool holds(Candidate& event) const override {
        const auto item_holds = [&](const ExpressionPtr& item) { return item->holds(event); };
        return need_ == Need::all ? std::ranges::all_of(items_, item_holds)
                                  : std::ranges::any_of(items_, item_holds);
    }

    std::vector<std::string> subjects() const override {
        std::vector<std::string> found;
        for (const ExpressionPtr& item : items_) {
            std::vector<std::string> own = item->subjects();
            if (need_ == Need::any && own.empty()) {
                return {};
            }
            if (need_ == Need::any) {
                std::ranges::move(own, std::back_inserter(found));
            } else if (!own.empty() && (found.empty() || own.size() < found.size())) {
                found = std::move(own);
            }
        }
        return found;
    }

private:
    Need need_;
    Expressions items_;
};

ExpressionPtr group(Need need, Expressions items) {
    if (items.size() == 1) {
        return std::move(items[0]);
    }
    return std::make_unique<Group>(need, std::move(items));
}

Part dialect_of(const Part& expression) {
    std::vector<Part> members = expression.members(sample_filter);
    if (members.size() > 1) {
        expression.refuse("an expression has one dialect, but here are " + quote(members[0].name) +
                          " and " + quote(members[1].name) + R"(: list them in "all" or "any")");
    }
    return std::move(members[0]);
}

/// The members of `exact`, `prefix` or `suffix`, checked and with their names folded.
std::vector<Part> attributes_of(const Part& dialect) {
    std::vector<Part> attributes = dialect.members(R"({"type": "order.placed"})");
    for (Part& attribute : attributes) {
        std::string name = attribute_name(attribute.name, dialect);
        check_attribute_text(name, attribute.text(), attribute);
        attribute.name = std::move(name);
    }
    return attributes;
}

/// A source has two spellings, such as `my app` and `my%20app`. Feeds and filters may hold either.
ExpressionPtr source_is_one_of(const std::vector<JsonValue>& values) {
    std::set<std::string, std::less<>> sources;
    for (const JsonValue& value : values) {
        sources.insert(to_uri_reference(value.to_text()));
    }
    return on_attribute("source", [sources = std::move(sources)](std::string_view text) {
        const auto corrected = corrected_uri_reference(text);
        return sources.contains(corrected ? *corrected : text);
    });
}

ExpressionPtr read_source_comparison(std::string_view dialect, const Part& attribute) {
    if (dialect == "exact") {
        return source_is_one_of({attribute.value});
    }
    const auto has_percent = [](std::string_view text) {
        return text.find('%') != std::string_view::npos;
    };
    return on_attribute("source", [=, wanted = attribute.text(),
                                   is_prefix = dialect == "prefix"](std::string_view text) {
        if (is_prefix ? text.starts_with(wanted) : text.ends_with(wanted)) {
            return true;
        }
        // Two spellings can differ only where one of them has an escape.
        return (has_percent(text) || has_percent(wanted)) &&
               (is_prefix ? source_starts_with(text, wanted) : source_ends_with(text, wanted));
    });
}

ExpressionPtr read_comparison(std::string_view dialect, const Part& attribute) {
    const std::string& name = attribute.name;
    if (name == "source") {
        return read_source_comparison(dialect, attribute);
    }
    const std::string wanted = attribute.text();
    if (dialect == "prefix") {
        return on_attribute(name, [=](std::string_view text) { return text.starts_with(wanted); });
    }
    if (dialect == "suffix") {
        return on_attribute(name, [=](std::string_view text) { return text.ends_with(wanted); });
    }
    return on_attribute(name, [=](std::string_view text) { return text == wanted; },
                        {attribute.value});
}

ExpressionPtr read_comparisons(const Part& dialect, Budget& budget) {
    Expressions items;
    for (const Part& attribute : attributes_of(dialect)) {
        budget.add_test(attribute);
        items.push_back(read_comparison(dialect.name, attribute));
    }
    return group(Need::all, std::move(items));
}

/// Alternatives for one attribute become one look-up in a set, however many there are.
ExpressionPtr read_any(const Part& list, Budget& budget) {
    std::map<std::string, std::vector<JsonValue>> alternatives;
    Expressions items;
    for (const Part& element : list.elements(list_example)) {
        const Part dialect = dialect_of(element);
        const auto exact = dialect.name == "exact" ? attributes_of(dialect) : std::vector<Part>{};
        if (exact.size() == 1) {
            alternatives[exact[0].name].push_back(exact[0].value);
        } else {
            items.push_back(read_expression(element, budget));
        }
    }
    for (const auto& [name, values] : alternatives) {
        budget.add_test(list);
        if (name == "source") {
            items.insert(items.begin(), source_is_one_of(values));
            continue;
        }
        auto is_listed = [set = ValueSet{values}](std::string_view text) {
            return set.contains_string(text);
        };
        items.insert(items.begin(), on_attribute(name, std::move(is_listed), values));
    }
    return group(Need::any, std::move(items));
}

} // namespace

std::string attribute_name(std::string_view name, const Part& place) {
    std::string folded{name};
    std::ranges::transform(folded, folded.begin(), lower_case);
    if (folded == "data") {
        place.refuse(R"("data" is not an attribute: test it as in {"data": {"path": "/total"}})");
    }
    if (!is_attribute_name(folded)) {
        place.refuse(quote(name) + " is not an attribute name: those have only a-z and 0-9");
    }
    return folded;
}

void check_attribute_text(std::string_view name, std::string_view text, const Part& place) {
    if (text.empty()) {
        place.refuse("the value for " + quote(name) + " is empty: give one, or leave the test out");
    }
    if (!is_utf8(text) || has_control_character(text)) {
        place.refuse(quote(name) + " cannot hold " + quote(text) +
                     ": attributes are UTF-8 with no control character");
    }
}

ExpressionPtr read_all(const Part& list, Budget& budget) {
    Expressions items;
    for (const Part& element : list.elements(list_example)) {
        items.push_back(read_expression(element, budget));
    }
    return group(Need::all, std::move(items));
}

ExpressionPtr read_expression(const Part& expression, Budget& budget) {
    const Part dialect = dialect_of(expression);
    if (dialect.name == "exact" || dialect.name == "prefix" || dialect.name == "suffix") {
        return read_comparisons(dialect, budget);
    }
    if (dialect.name == "all") {
        return read_all(dialect, budget);
    }
    if (dialect.name == "any") {
        return read_any(dialect, budget);
    }
    if (dialect.name == "not") {
        return std::make_unique<Not>(read_expression(dialect, budget));
    }
    if (dialect.name == "data") {
        return read_data(dialect, budget);
    }
    expression.refuse(quote(dialect.name) +
                      " is not a dialect: use exact, prefix, suffix, all, any, not or data");
}

} // namespace feedlog::filtering
