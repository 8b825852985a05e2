#pragma once

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <string>
#include <vector>

namespace feedlog::http {

namespace json = boost::json;

/// For text that may contain a filter, which can nest deeper than the parser's default limit.
inline json::parse_options deep_nesting() {
    json::parse_options options;
    options.max_depth = 256;
    return options;
}

/// Throws unless the value is a string.
inline std::string string_of(const json::value& value) {
    return std::string{value.as_string().subview()};
}

/// Converts each element with `read`. Throws unless the value is an array.
template <class Read>
auto read_array(const json::value& array, const Read& read) {
    std::vector<decltype(read(array))> items;
    for (const json::value& item : array.as_array()) {
        items.push_back(read(item));
    }
    return items;
}

} // namespace feedlog::http
