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
