#include "filter/dialects.hpp"

#include <feedlog/filter.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace feedlog {

// Every filter is made by `parse`, so each is within the limits and its `json` can be read back.
struct Filter::Node {
    std::string json;
    filtering::ExpressionPtr expression; ///< It views `json`.
    std::size_t regexes = 0;
    std::vector<std::string> subjects;

    /// The expressions with commas between them.
    std::string_view items() const {
        const std::string_view text = json;
        return text[0] == '[' ? text.substr(1, text.size() - 2) : text;
    }
};

Filter Filter::parse(std::string_view json) {
    auto node = std::make_shared<Node>();
    std::string scratch;
    node->json = filtering::Part::root(json).value.compact(scratch);
    if (node->json == "[]") {
        return {};
    }
    const filtering::Part root{JsonScanner{node->json}.value(), "", nullptr};
    filtering::Budget budget;
    node->expression = root.value.is_array() ? filtering::read_all(root, budget)
                                             : filtering::read_expression(root, budget);
    node->regexes = budget.regexes();
    node->subjects = node->expression->subjects();
    return Filter{std::move(node)};
}

Filter Filter::any_of(std::string_view attribute, const std::vector<std::string>& values) {
    const filtering::Part whole{};
    const std::string name = filtering::attribute_name(attribute, whole);
    boost::json::array tests;
    for (const std::string& value : values) {
        filtering::check_attribute_text(name, value, whole);
        tests.emplace_back(boost::json::object{{"exact", boost::json::object{{name, value}}}});
    }
    if (tests.empty()) {
        return {};
    }
    return parse(serialize(tests.size() == 1 ? tests[0] : boost::json::object{{"any", tests}}));
}

Filter operator&&(const Filter& left, const Filter& right) {
    if (left.empty() || right.empty()) {
        return left.empty() ? right : left;
    }
    return Filter::parse(fmt::format("[{},{}]", left.root_->items(), right.root_->items()));
}

bool Filter::matches(std::string_view event_json) const {
    filtering::Candidate event{event_json};
    return !root_ || root_->expression->holds(event);
}

std::size_t Filter::regexes() const noexcept {
    return root_ ? root_->regexes : 0;
}

std::span<const std::string> Filter::subjects() const noexcept {
    return root_ ? root_->subjects : std::span<const std::string>{};
}

std::string Filter::json() const {
    return root_ ? root_->json : "[]";
}

} // namespace feedlog
