#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/http/tokens.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace feedlog::tools {
namespace {

struct TokenFlags {
    LogAddress address;
    Token token;
    std::string id;
    bool json = false;
};

Time parse_expiry(const std::string& text) {
    constexpr Duration longest = std::chrono::days{36'500};
    const Time now = system_time();
    const Duration life =
        text.find('-') == std::string::npos ? parse_duration(text) : parse_time_or_age(text) - now;
    require_usage(life > Duration{} && life <= longest,
                  quote(text) + " is not within the next 100 years");
    return now + life;
}

http::RemoteTokens remote_tokens(const LogAddress& address) {
    return http::RemoteTokens{address.server_url(), address.remote_options()};
}

void create(const TokenFlags& flags) {
    // A token that is refused must not leave a new, empty log behind.
    flags.token.check();
    const LogAddress& address = flags.address;
    const http::IssuedToken issued =
        address.is_remote()
            ? remote_tokens(address).issue(flags.token)
            : http::issue_token(open_log(address.location, Access::create), flags.token);
    print((flags.json ? to_json(issued) : issued.secret) + '\n');
}

std::vector<std::string> token_row(const Token& token) {
    std::vector<std::string_view> scopes;
    std::ranges::transform(token.scopes, std::back_inserter(scopes),
                           [](Scope scope) { return to_string(scope); });
    std::vector<std::string> feeds;
    std::ranges::transform(token.feeds, std::back_inserter(feeds), quote);
    const bool expired = token.expires_at && *token.expires_at <= system_time();
    return {token.id.empty() ? "(tokens file)" : token.id, token.name,
            fmt::to_string(fmt::join(scopes, ", ")),
            (token.expires_at ? format_time(*token.expires_at) : "never") +
                (expired ? " (expired)" : ""),
            feeds.empty() ? "all" : fmt::to_string(fmt::join(feeds, ", "))};
}

void list(const TokenFlags& flags) {
    const LogAddress& address = flags.address;
    std::vector<Token> tokens = address.is_remote()
                                    ? remote_tokens(address).list()
                                    : open_log(address.location, Access::read).tokens().list();
    std::ranges::sort(tokens, {},
                      [](const Token& token) { return std::tie(token.name, token.id); });
    print_list(flags.json, tokens, {{"ID"}, {"NAME"}, {"SCOPES"}, {"EXPIRES"}, {"FEEDS"}},
               token_row, "There are no tokens.");
}

void revoke(const TokenFlags& flags) {
    const LogAddress& address = flags.address;
    const bool found = address.is_remote()
                           ? remote_tokens(address).revoke(flags.id)
                           : open_log(address.location, Access::write).tokens().revoke(flags.id);
    // The user may have given the token's secret for its id, so the message does not quote it.
    if (!found) {
        throw Error{ErrorCode::not_found, "no token has this id: `feedlog token list` shows them"};
    }
    print_result(flags.json, {{"removed", 1}}, "revoked " + flags.id);
}

std::vector<Parameter> rights(Token& token) {
    return {
        {"--name", "NAME", "What people call it", into(token.name, parse_text), Occurs::once},
        {"--scope", "SCOPE", "read, consume, write or admin. May be repeated",
         each_into(token.scopes, parse_scope), Occurs::repeatedly},
        {"--feed", "NAME", "A feed that it is for (default: all). May be repeated",
         each_into(token.feeds, parse_feed_name), Occurs::repeatedly},
        {"--expires", "WHEN", "A duration such as 30d, or a time (default: never)",
         into(token.expires_at, parse_expiry)},
    };
}

} // namespace

std::vector<Command> token_commands() {
    const auto flags = std::make_shared<TokenFlags>();
    const auto common = std::vector{json_flag(flags->json)} + flags->address.log_parameters();
    const Parameter id{"ID", "", "The token's id, as `feedlog token list` shows it",
                       into(flags->id, parse_text), Occurs::once};
    return {
        {.name = "token",
         .summary = "Create, list and revoke the tokens of a server's clients",
         .example = "feedlog token list shop.feedlog"},
        {.name = "token create",
         .summary = "Print a new token, once. From then on, a server asks every client for one",
         .example = "feedlog token create shop.feedlog --name mailer --scope consume --feed orders",
         .parameters = rights(flags->token) + common,
         .run = [flags] { create(*flags); }},
        {.name = "token list",
         .summary = "Show each token's id and rights",
         .example = "feedlog token list shop.feedlog",
         .parameters = common,
         .run = [flags] { list(*flags); }},
        {.name = "token revoke",
         .summary = "Revoke a token, also in a server that is running",
         .example = "feedlog token revoke shop.feedlog 9f86d081884c7d65",
         .parameters = common + std::vector{id},
         .run = [flags] { revoke(*flags); }},
    };
}

} // namespace feedlog::tools
