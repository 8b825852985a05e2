#pragma once

#include <feedlog/event.hpp>

namespace feedlog {

/// Copies one event to the end of a batch, whose JSON is a complete array before and after.
inline void add_event(Batch::Contents& batch, std::string_view json) {
    batch.json.back() = ',';
    batch.json.resize(batch.ends.empty() ? 1 : batch.json.size());
    batch.ends.push_back(batch.json.append(json).size());
    batch.json += ']';
}

/// An event that owns a copy of its JSON, and so outlives the transaction that it was read in.
inline Event copy_event(std::string_view json) {
    return Batch{{.json = '[' + std::string{json} + ']', .ends = {json.size() + 1}}}[0];
}

} // namespace feedlog
