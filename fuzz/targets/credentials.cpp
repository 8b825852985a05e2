#include "access/secret.hpp"
#include "access/token_json.hpp"
#include "oracle.hpp"
#include "target.hpp"

namespace feedlog::fuzz {
namespace {

void check_token(const Token& token) {
    constexpr std::string_view no_id = R"({"id":null,)";
    token.check();
    const std::string json = to_json(token);
    require_json(json);
    require(http::parse_token('{' + json.substr(no_id.size())) == token,
            "a token's rights read back as they were");
}

} // namespace

/// The body of a request for a token, a tokens file, or an `Authorization` header.
void credentials(std::string_view input) {
    const auto token =
        unless_refused({ErrorCode::invalid_argument}, [&] { return http::parse_token(input); });
    if (token) {
        check_token(*token);
    }
    const auto file = unless_refused({ErrorCode::invalid_argument},
                                     [&] { return http::parse_tokens_file(input); });
    for (const http::FileToken& chosen : file.value_or(std::vector<http::FileToken>{})) {
        check_token(chosen.token);
    }
    try {
        require(http::fits_in_header(http::secret_in(input)), "a secret is visible ASCII");
    } catch (const http::HttpError& refusal) {
        require(refusal.status() == 401, "bad credentials get 401");
    }
}

} // namespace feedlog::fuzz
