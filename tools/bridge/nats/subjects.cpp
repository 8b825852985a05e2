#include "nats/subjects.hpp"

#include "flags/values.hpp"
#include "wire/request.hpp"

#include <boost/algorithm/string/join.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace feedlog::bridge::nats {
namespace {

using Tokens = std::vector<std::string>;

Tokens tokens_of(std::string_view subject) {
    return tools::split(subject, '.');
}

/// The filter for the subjects that match both, or nothing if none does.
std::optional<Tokens> overlap(const Tokens& left, const Tokens& right) {
    Tokens both;
    for (std::size_t at = 0; at < left.size() && at < right.size(); ++at) {
        if (left[at] == ">" || right[at] == ">") {
            const Tokens& narrower = left[at] == ">" ? right : left;
            both.insert(both.end(), narrower.begin() + std::ssize(both), narrower.end());
            return both;
        }
        if (left[at] != right[at] && left[at] != "*" && right[at] != "*") {
            return std::nullopt;
        }
        both.push_back(left[at] == "*" ? right[at] : left[at]);
    }
    return left.size() == right.size() ? std::optional{both} : std::nullopt;
}

/// What a wildcard of a transform's source stands for, and the tokens that copy it unchanged.
struct Capture {
    std::string value;
    Tokens spellings;
    bool is_kept = false; ///< Whether the value can still be told from the new subject.
};

std::vector<Capture> captures_of(const Tokens& source, const Tokens& subject) {
    std::vector<Capture> captures;
    for (std::size_t at = 0; at < source.size(); ++at) {
        const std::size_t number = captures.size() + 1;
        if (source[at] == "*") {
            captures.push_back(
                {subject[at],
                 {fmt::format("${}", number), fmt::format("{{{{wildcard({})}}}}", number)},
                 subject[at] == "*"});
        } else if (source[at] == ">") {
            const Tokens rest{subject.begin() + static_cast<std::ptrdiff_t>(at), subject.end()};
            captures.push_back({boost::join(rest, "."), {">"}, rest.front() == ">"});
        }
    }
    return captures;
}

} // namespace

bool matches(std::string_view filter, std::string_view subject) {
    return overlap(tokens_of(filter), tokens_of(subject)).has_value();
}

bool covers(std::string_view wide, std::string_view narrow) {
    return overlap(tokens_of(wide), tokens_of(narrow)) == tokens_of(narrow);
}

std::optional<Renamed> Transform::apply(std::string_view filter) const {
    const auto subject = overlap(tokens_of(source), tokens_of(filter));
    if (!subject) {
        return std::nullopt;
    }
    std::vector<Capture> captures = captures_of(tokens_of(source), *subject);
    Tokens renamed;
    for (const std::string& token : tokens_of(destination)) {
        std::string call = http::lower_case(token);
        std::erase(call, ' ');
        const auto copied = std::ranges::find_if(captures, [&](const Capture& capture) {
            return std::ranges::count(capture.spellings, call) > 0;
        });
        if (copied != captures.end()) {
            renamed.push_back(copied->value);
            copied->is_kept = true;
        } else if (call.starts_with("{{split") || call.starts_with("{{slice")) {
            // These functions produce any number of tokens.
            renamed.emplace_back(">");
            break;
        } else {
            // The other functions, such as `partition`, produce one token.
            renamed.push_back(call.starts_with("{{") ? "*" : token);
        }
    }
    return Renamed{boost::join(renamed, "."), std::ranges::all_of(captures, &Capture::is_kept)};
}

} // namespace feedlog::bridge::nats
