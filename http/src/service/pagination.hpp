#pragma once

#include "service/call.hpp"
#include "service/read_query.hpp"

#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog::http {

/// Answers with the page of a list that `after` and `limit` ask for, as `{"KEY": [...], "next"}`.
/// `list` takes `ListOptions`, and gives things that have a `name` and a `to_json`.
template <class List>
Response list_page(std::string_view key, const Query& query, List list) {
    const std::size_t limit = page_limit(query);
    // One item more than the page holds tells whether another page follows.
    const auto items = list(
        ListOptions{.after = std::string{query.get("after").value_or("")}, .limit = limit + 1});
    std::string body = "{" + json_string(key) + ":[";
    for (std::size_t i = 0; i < std::min(limit, items.size()); ++i) {
        body.append(i == 0 ? "" : ",").append(to_json(items[i]));
    }
    body.append(R"(],"next":)");
    body.append(items.size() > limit ? json_string(items[limit - 1].name) : "null").append("}");
    return {.content = std::move(body)};
}

} // namespace feedlog::http
