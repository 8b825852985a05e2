#pragma once

// Event filters. `Filter::parse` compiles a filter's JSON into a tree of `Expression`s, which look
// up members in an event's text without parsing all of it. The tree holds views of the filter's
// text, and `Filter` owns both. It is immutable, so any number of threads may match at once. Only
// the cache in cache.hpp takes a lock.

#include "base/json_lookup.hpp"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::filtering {

/// The event under test. Its data is looked for once, and only if a test asks for it.
class Candidate {
public:
    explicit Candidate(std::string_view json) : json_{json} {}

    std::optional<JsonValue> attribute(std::string_view name) const {
        return find_member(json_, name);
    }

    const std::optional<JsonValue>& data() {
        if (!sought_data_) {
            data_ = find_member(json_, "data");
            sought_data_ = true;
        }
        return data_;
    }

private:
    std::string_view json_;
    std::optional<JsonValue> data_;
    bool sought_data_ = false;
};

class Expression {
public:
    virtual ~Expression() = default;
    virtual bool holds(Candidate& event) const = 0;

    /// It holds only for events with one of these subjects. With none, it may hold for any event.
    virtual std::vector<std::string> subjects() const { return {}; }
};

using ExpressionPtr = std::unique_ptr<const Expression>;

} // namespace feedlog::filtering
