#pragma once

// Results as C takes them: each is one block from `malloc`.

#include <feedlog/endpoint.hpp>

#include <feedlog.h>

#include <string_view>

namespace feedlog::c {

char* pack(std::string_view text);
feedlog_receipt* pack(const AppendResult& result);
feedlog_batch* pack(const Batch& batch);

/// The items' `to_json`, as a JSON array.
std::string json_array(const auto& items) {
    std::string array = "[";
    for (const auto& item : items) {
        array.append(array.size() > 1 ? "," : "").append(to_json(item));
    }
    return array + ']';
}

} // namespace feedlog::c
