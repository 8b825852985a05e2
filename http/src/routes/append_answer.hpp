#pragma once

// What the routes that append have in common: who may state a condition, and how they answer.

#include "message/json.hpp"
#include "service/call.hpp"

namespace feedlog::http {

/// Throws unless the request may append with these options. A condition reveals what the feed
/// holds, so it needs the right to read.
void authorize_append(const Call& call, std::string_view feed, const AppendOptions& options);

/// The 412 for an append that was not accepted. `members` are added to its body.
Response refusal_problem(const AppendOptions& options, const AppendResult& result,
                         json::object members = {});

/// Starts an append, and responds once it is committed.
void append_and_respond(const Feed& feed, Drafts drafts, const AppendOptions& options,
                        Respond respond);

} // namespace feedlog::http
