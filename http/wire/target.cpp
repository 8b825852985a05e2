#include "wire/target.hpp"

#include "wire/request.hpp"

#include <feedlog/text.hpp>

#include <boost/url/pct_string_view.hpp>

#include <algorithm>
#include <ranges>

namespace feedlog::http {
namespace {

std::string form_decode(std::string_view text) {
    std::string spaced{text};
    std::ranges::replace(spaced, '+', ' ');
    return percent_decode(spaced);
}

/// What follows the first `mark`, or nothing.
std::string_view after(std::string_view text, char mark) {
    const std::size_t place = text.find(mark);
    return place == std::string_view::npos ? std::string_view{} : text.substr(place + 1);
}

} // namespace

std::string percent_decode(std::string_view text) {
    std::string decoded;
    for (std::size_t mark = text.find('%'); mark != std::string_view::npos; mark = text.find('%')) {
        const auto escape = boost::urls::make_pct_string_view(text.substr(mark, 3));
        decoded += text.substr(0, mark);
        decoded += escape ? escape->decode() : "%";
        text.remove_prefix(mark + (escape ? 3 : 1));
    }
    decoded += text;
    return decoded;
}

Query::Query(std::string_view text) {
    for (const auto piece : std::views::split(text, '&')) {
        const std::string_view pair{piece.begin(), piece.end()};
        if (!pair.empty()) {
            parameters_.push_back(
                {form_decode(pair.substr(0, pair.find('='))), form_decode(after(pair, '='))});
        }
    }
}

std::optional<std::string_view> Query::get(std::string_view name) const {
    if (std::ranges::count(parameters_, name, &Parameter::name) > 1) {
        throw bad_request("the parameter " + quote(name) + " is given more than once");
    }
    const auto found = std::ranges::find(parameters_, name, &Parameter::name);
    if (found == parameters_.end()) {
        return std::nullopt;
    }
    return found->value;
}

std::vector<std::string> Query::all(std::string_view name) const {
    std::vector<std::string> values;
    for (const Parameter& parameter : parameters_) {
        if (parameter.name == name) {
            values.push_back(parameter.value);
        }
    }
    return values;
}

bool Query::flag(std::string_view name) const {
    const std::string_view value = get(name).value_or("false");
    if (!value.empty() && value != "true" && value != "false") {
        throw bad_request(std::string{name} + " must be true or false, not " + quote(value));
    }
    return value != "false";
}

void Query::remove(std::string_view name) {
    std::erase_if(parameters_, [&](const Parameter& parameter) { return parameter.name == name; });
}

Target Target::parse(std::string_view text) {
    if (!text.starts_with('/')) {
        throw bad_request("the request's target must be a path, such as /feeds/orders");
    }
    Target target{{}, Query{after(text, '?')}};
    target.segments.reserve(4);
    for (const auto piece : std::views::split(text.substr(0, text.find('?')).substr(1), '/')) {
        target.segments.push_back(percent_decode({piece.begin(), piece.end()}));
    }
    return target;
}

} // namespace feedlog::http
