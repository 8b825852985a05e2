#pragma once

// Values as text, in which the log's answers are compared with the model's.

#include "engine/model/model.hpp"

#include <fmt/format.h>

namespace feedlog::model {

inline std::string show(std::uint64_t number) {
    return std::to_string(number);
}

inline std::string show(const std::string& text) {
    return text;
}

inline std::string show(Id id) {
    return to_string(id);
}

inline std::string show(Time time) {
    return show(ms_of(time));
}

inline std::string show(FeedInfo info) {
    // The model knows nothing of compression. `verify` checks what that saves.
    info.stored_bytes = 0;
    return to_json(info);
}

inline std::string show(const Cursor& cursor) {
    return fmt::format("{} at {} lag {}", cursor.name, to_string(cursor.position), *cursor.lag);
}

inline std::string show(const Scheduled& request) {
    return to_json(request);
}

inline std::string show(const AppendResult& result);

template <class Item>
std::string show(const std::vector<Item>& items) {
    std::string text;
    for (const Item& item : items) {
        text += show(item) + ' ';
    }
    return text;
}

template <class Value>
std::string show(const std::optional<Value>& value) {
    return value ? show(*value) : "none";
}

inline std::string show(const AppendResult& result) {
    return fmt::format("accepted {} duplicates {} skipped {} tip {} conflict {} ids {}",
                       result.accepted, result.duplicates, result.skipped, show(result.tip),
                       show(result.conflict), show(result.ids));
}

inline std::string show(const Page& page) {
    return fmt::format("to {} gap {} cut {} rewound {} ", show(page.reached), show(page.gap),
                       page.cut, show(page.rewound)) +
           page.json;
}

inline std::string show(const Choice& choice) {
    return fmt::format("subjects {} type {}", show(choice.subjects), choice.type);
}

inline std::string show(const Append& request) {
    return fmt::format("append {} to {} if {} none after {} of {} from id {}",
                       request.entries.size(), request.feed, show(request.if_tip),
                       show(request.if_none_after), show(request.conflicting),
                       request.imports() ? show(request.entries[0].id) : "*");
}

inline std::string show(const Advance& advance) {
    return fmt::format("move {} of {} to {} stale {}", advance.consumer, advance.feed,
                       to_string(advance.position), advance.stale);
}

} // namespace feedlog::model
