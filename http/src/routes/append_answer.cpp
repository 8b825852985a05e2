#include "routes/append_answer.hpp"

#include "internal/append_json.hpp"
#include "message/problem.hpp"

namespace feedlog::http {

void authorize_append(const Call& call, std::string_view feed, const AppendOptions& options) {
    call.authorization.require(Scope::write, feed);
    if (options.if_none_after) {
        call.authorization.require(Scope::read, feed);
    }
}

// This is the hot path, so it builds no JSON tree.
std::string receipt_json(const AppendResult& result) {
    std::string body;
    body.reserve(64 + 24 * result.ids.size());
    body += R"({"ids":[)";
    std::string_view separator;
    for (const Id id : result.ids) {
        body.append(std::exchange(separator, ",")).append("\"").append(to_string(id)).append("\"");
    }
    body.append(R"(],"duplicates":)").append(std::to_string(result.duplicates));
    body.append(R"(,"skipped":)").append(std::to_string(result.skipped)).append("}");
    return body;
}

Response refusal_problem(const AppendOptions& options, const AppendResult& result,
                         json::object members) {
    members["tip"] = to_string(result.tip);
    if (result.conflict) {
        members["conflict"] = to_string(*result.conflict);
    }
    return problem(412, is_tip_mismatch(options, result) ? "tip_mismatch" : "condition_failed",
                   describe_refusal(options, result), members);
}

void append_and_respond(const Feed& feed, Drafts drafts, const AppendOptions& options,
                        Respond respond) {
    feed.append_async(std::move(drafts), options,
                      [respond = std::move(respond), options](const AppendResult& result,
                                                              const std::exception_ptr& failure) {
                          if (failure || !result.accepted) {
                              respond(failure ? problem(failure)
                                              : refusal_problem(options, result));
                          } else {
                              respond({.status = result.appended() > 0 ? 201 : 200,
                                       .content = receipt_json(result)});
                          }
                      });
}

} // namespace feedlog::http
