#pragma once

#include "service/call.hpp"
#include "service/read_query.hpp"

#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog::http {

/// Responds with `{"KEY": [...]}`, and a member `next` if its JSON is given. The items' `to_json`
/// texts are joined without parsing, which would change how a group's filter writes its numbers.
Response list_response(std::string_view key, const auto& items, const std::string& next = {}) {
    std::string body = "{" + json_string(key) + ":[";
    for (const auto& item : items) {
        body.append(body.ends_with('[') ? "" : ",").append(to_json(item));
    }
    return {.content = body + (next.empty() ? "]}" : R"(],"next":)" + next + "}")};
}

/// Responds with the page of a list that the parameters `after` and `limit` select. `list` takes
/// `ListOptions`, and returns items that have a `name`.
Response list_page(std::string_view key, const Query& query, const auto& list) {
    const std::size_t limit = page_limit(query);
    // One extra item shows whether another page follows.
    const auto items = list(
        ListOptions{.after = std::string{query.get("after").value_or("")}, .limit = limit + 1});
    return list_response(key, std::span{items}.first(std::min(limit, items.size())),
                         items.size() > limit ? json_string(items[limit - 1].name) : "null");
}

} // namespace feedlog::http
