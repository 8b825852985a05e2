// Receiving webhooks: the signed ones of other services, and the handshake of CloudEvents.

#include "access/secret.hpp"
#include "internal/base64.hpp"
#include "message/problem.hpp"
#include "message/signatures.hpp"
#include "routes/append_answer.hpp"
#include "routes/event_body.hpp"
#include "routes/handlers.hpp"
#include "wire/binary_mode.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

namespace feedlog::http {
namespace {

/// It does not tell a stranger which feeds there are, or which have a webhook.
HttpError bad_signature() {
    return {401, "invalid_signature",
            "the signature is missing or wrong, or the feed has no webhook"};
}

/// Tells the operator what the sender is not told. Anyone can cause such a report, so one is made
/// once a minute at most.
void report_refusal(const Call& call, std::string_view refusal) {
    const Service& service = call.service;
    const Time now = service.log.now();
    if (service.options.on_error &&
        std::chrono::abs(now - service.reported_webhook_at.load()) >= std::chrono::minutes{1}) {
        service.reported_webhook_at = now;
        service.options.on_error(
            fmt::format("the webhook of the feed {} {}", quote(call.arguments.at(0)), refusal));
    }
}

std::vector<std::string> keys_of(const Call& call, const Webhook& webhook) try {
    const char* const secrets = ::secure_getenv(webhook.secret_env.c_str());
    return signing_keys(webhook.scheme, secrets == nullptr ? "" : secrets);
} catch (const Error& error) {
    report_refusal(call, fmt::format("refuses all requests because of the variable {}: {}",
                                     webhook.secret_env, error.what()));
    throw bad_signature();
}

void check_is_signed(const Call& call, const Webhook& webhook) {
    const auto keys = keys_of(call, webhook);
    const Signed verdict =
        check_signature(webhook.scheme, call.request, keys, call.service.log.now());
    if (verdict == Signed::too_long_ago) {
        const std::string cause =
            "the signature's timestamp is over five minutes from the server's clock";
        report_refusal(call, "has refused a request: " + cause);
        throw HttpError{401, "invalid_signature", cause};
    }
    if (verdict != Signed::rightly) {
        report_refusal(call, fmt::format("has refused a request that is not signed with {} in {}",
                                         keys.size() == 1 ? "the secret"
                                                          : "one of the comma-separated secrets",
                                         webhook.secret_env));
        throw bad_signature();
    }
}

/// GitHub may send its JSON as a field of a form.
void unwrap_form(Request& request) {
    const auto type = std::ranges::find(request.headers, "content-type", &Request::Header::name);
    if (type != request.headers.end() &&
        media_type(type->value) == "application/x-www-form-urlencoded" &&
        request.body.starts_with("payload=")) {
        request.body = std::string{Query{request.body}.get("payload").value()};
        type->value = "application/json";
    }
}

NewEvent attributes_of(WebhookScheme scheme, const Request& request) {
    if (scheme == WebhookScheme::github) {
        const std::string_view name = request.header("x-github-event").value_or("");
        if (name.empty()) {
            throw bad_request("the header X-GitHub-Event is missing");
        }
        return {.type = "com.github." + std::string{name},
                .id = std::string{request.header("x-github-delivery").value_or("")},
                .source = "https://github.com"};
    }
    boost::system::error_code ignored;
    const json::value payload = json::parse(request.json_body(), ignored, {}, deep_nesting());
    const auto text = [&](std::string_view member) {
        const json::value* const found =
            payload.is_object() ? payload.get_object().if_contains(member) : nullptr;
        return found != nullptr && found->is_string() ? string_of(*found) : "";
    };
    // A sender that is told to go away gives up, so a payload with no type is stored too.
    const std::string type = text("type").empty() ? "webhook" : text("type");
    if (scheme == WebhookScheme::stripe) {
        const std::string id = text("id").empty()
                                   ? fmt::format("{:02x}", fmt::join(digest_of(request.body), ""))
                                   : text("id");
        return {.type = type, .id = id, .source = "https://stripe.com"};
    }
    return {.type = type,
            .id = std::string{request.header("webhook-id").value()},
            .source = "urn:feedlog:webhook"};
}

/// A sender cannot mend a body that is no valid JSON, so that is kept as bytes.
Drafts draft_of(NewEvent event, const Request& request, const DraftOptions& options) {
    try {
        return draft_with_body(event, request, options);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_event) {
            throw;
        }
    }
    event.datacontenttype = "application/octet-stream";
    event.data_base64 = to_base64(request.body);
    Drafts drafts{options};
    drafts.add(event);
    return drafts;
}

void receive(Call& call, Respond respond) {
    const Webhook webhook = webhook_of(call.service.log, call.arguments.at(0));
    check_is_signed(call, webhook);
    if (webhook.scheme == WebhookScheme::github) {
        unwrap_form(call.request);
    }
    append_and_respond(call.feed(),
                       draft_of(attributes_of(webhook.scheme, call.request), call.request,
                                {.max_event_bytes = call.service.options.max_event_bytes}),
                       {.if_exists = true}, std::move(respond));
}

} // namespace

Webhook webhook_of(const Log& log, std::string_view feed) try {
    const Webhook webhook = log.feed(feed).info().settings.webhook;
    return webhook ? webhook : throw bad_signature();
} catch (const Error& error) {
    if (error.code() == ErrorCode::not_found || error.code() == ErrorCode::invalid_argument) {
        throw bad_signature();
    }
    throw;
}

Outcome receive_webhook(Call& call) {
    const Pool pool = pool_for_body(call);
    return Deferred{
        [call = std::move(call)](Respond respond) mutable { receive(call, std::move(respond)); },
        pool};
}

// Consent gives nobody a right: each delivery still needs its token.
Outcome allow_deliveries(Call& call) {
    check_name("feed", call.arguments.at(0));
    Response response{.content_type = "",
                      .headers = {{"Allow", "GET, HEAD, POST, DELETE, OPTIONS"}}};
    if (const auto sender = call.request.header("webhook-request-origin")) {
        response.headers.emplace_back("WebHook-Allowed-Origin", *sender);
        response.headers.emplace_back("WebHook-Allowed-Rate", "*");
    }
    return response;
}

} // namespace feedlog::http
