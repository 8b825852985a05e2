#include "http/site.hpp"
#include "routes/table.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

namespace feedlog::test {
namespace {

namespace json = boost::json;

using Operations = std::map<std::string, std::string>;

/// The scope that an operation asks for, and for a change its query parameters and conditions.
std::string terms_of(std::string_view scope, const std::set<std::string>& parameters) {
    return fmt::format("{}: {}", scope, fmt::join(parameters, " "));
}

Operations routed() {
    Operations operations;
    for (const http::Route& route : http::routes()) {
        std::set<std::string> parameters{route.parameters.begin(), route.parameters.end()};
        for (const std::string_view condition : route.conditions) {
            parameters.emplace(condition);
        }
        const bool is_open = route.rule.kind() == http::AccessRule::Kind::nothing ||
                             route.rule.kind() == http::AccessRule::Kind::signature ||
                             route.rule.in_url() == http::AccessRule::InUrl::handshake;
        operations[fmt::format("{} /{}", http::lower_case(route.method),
                               fmt::join(route.path, "/"))] =
            terms_of(is_open ? "" : to_string(route.rule.scope()), parameters);
    }
    return operations;
}

std::set<std::string> parameters_of(const json::value& document, const json::object& operation) {
    std::set<std::string> names;
    const json::value listed =
        operation.contains("parameters") ? operation.at("parameters") : json::array{};
    for (const json::value& entry : listed.as_array()) {
        const json::value* const link = entry.as_object().if_contains("$ref");
        const json::value& parameter =
            link == nullptr ? entry : document.at_pointer(link->as_string().subview(1));
        const std::string name{parameter.at("name").as_string()};
        if (parameter.at("in") == "query") {
            names.insert(name);
        } else if (name.starts_with("If-") || name.starts_with("Feed-")) {
            names.insert(http::lower_case(name));
        }
    }
    return names;
}

Operations documented(const json::value& document) {
    Operations operations;
    for (const auto& [path, item] : document.at("paths").as_object()) {
        for (const auto& [method, operation] : item.as_object()) {
            if (!operation.is_object() || method == "head") {
                continue;
            }
            std::string scope;
            for (const json::value& way : operation.at("security").as_array()) {
                if (const json::value* const scopes = way.as_object().if_contains("bearer")) {
                    scope = scopes->at(0).as_string();
                }
            }
            operations[std::string{method} + ' ' + std::string{path}] =
                terms_of(scope, method == "get" ? std::set<std::string>{}
                                                : parameters_of(document, operation.as_object()));
        }
    }
    return operations;
}

} // namespace

TEST_CASE_METHOD(Site, "the OpenAPI document has each route with its scope and parameters") {
    const HttpResponse response = get("/openapi.json");
    CHECK(response.header("content-type") == "application/json");
    const json::value document = json::parse(response.body);
    Operations described = documented(document);
    for (const auto& [operation, terms] : routed()) {
        INFO(operation);
        const auto found = described.extract(operation);
        REQUIRE(found);
        CHECK(found.mapped() == terms);
    }
    CHECK(described.empty());
    CHECK(document.at("info").at("version") == FEEDLOG_VERSION);
}

} // namespace feedlog::test
