#pragma once

#include "support/catch.hpp"

#include <feedlog/error.hpp>

#include <functional>
#include <string>
#include <vector>

namespace feedlog::test {

/// Matches an `Error` that has this code and whose message holds this text.
class IsError : public MatcherBase<Error> {
public:
    IsError(ErrorCode code, std::string text) : code_{code}, text_{std::move(text)} {}

    bool match(const Error& error) const override {
        return error.code() == code_ &&
               std::string_view{error.what()}.find(text_) != std::string::npos;
    }

    std::string describe() const override {
        return "is " + std::string{to_string(code_)} + " and says \"" + text_ + '"';
    }

private:
    ErrorCode code_;
    std::string text_;
};

/// What each call returns, or the name of the code that it throws.
inline std::vector<std::string> results_of(const std::vector<std::function<std::string()>>& calls) {
    std::vector<std::string> results;
    for (const auto& call : calls) {
        try {
            results.push_back(call());
        } catch (const Error& error) {
            results.emplace_back(to_string(error.code()));
        }
    }
    return results;
}

} // namespace feedlog::test

/// CHECK_FAILS(feed.tip(), not_found, "does not exist");
#define CHECK_FAILS(expression, code, text)                                                        \
    CHECK_THROWS_MATCHES(expression, feedlog::Error,                                               \
                         feedlog::test::IsError(feedlog::ErrorCode::code, text))
