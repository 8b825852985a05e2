#pragma once

// Output that several commands share.

#include "console/output.hpp"
#include "console/table.hpp"

#include <feedlog/cursors.hpp>
#include <feedlog/group.hpp>
#include <feedlog/log.hpp>
#include <feedlog/settings.hpp>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace feedlog::tools {

/// Names with their values.
using Properties = std::vector<std::pair<std::string, std::string>>;

void print_properties(const Properties& properties);

/// Every setting, under the name of its flag. One that is not set is `off`.
Properties properties_of(const Settings& settings);
Properties settings_of(const LogInfo& log);

/// A position as it is written in a sentence: an id, or "the oldest event".
std::string in_words(const Position& position);

Table cursor_table();
std::vector<std::string> row_of(const std::string& feed, const Cursor& cursor);

Table group_table();
std::vector<std::string> row_of(const std::string& feed, const GroupInfo& group);

/// Prints the result of `trim` or `erase`. `verb` is such as "trimmed" or "would trim".
void print_removal(bool json, bool dry_run, std::string_view verb, std::uint64_t count,
                   const std::string& feed);

/// Prints items as a JSON array, or as a table with a note for the case that there are none.
template <typename Item, typename Row>
void print_list(bool json, const std::vector<Item>& items, Table table, const Row& row,
                std::string_view note_if_empty) {
    JsonList list{true};
    for (const Item& item : items) {
        json ? list.add(to_json(item)) : table.add(row(item));
    }
    if (items.empty() && !json) {
        print_message(note_if_empty);
    }
    print(json ? list.take() + list.ending() : table.take());
}

} // namespace feedlog::tools
