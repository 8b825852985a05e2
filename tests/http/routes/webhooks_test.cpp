#include "http/access/guarded.hpp"
#include "message/signatures.hpp"

#include <cstdlib>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

/// A site whose feed `f` takes Standard Webhooks.
struct Inbox : Site {
    Inbox() {
        set_secret("whsec_a2V5");
        feed.configure({.webhook = {WebhookScheme::standard, "FEEDLOG_SECRET_INBOX"}});
    }

    static void set_secret(const char* secret) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread reads the environment.
        ::setenv("FEEDLOG_SECRET_INBOX", secret, 1);
    }

    HttpHeaders signature(std::string_view body, const std::string& key = "key") const {
        const http::Pairs headers = http::standard_signature("msg_1", now.load(), body, {key});
        return {headers.begin(), headers.end()};
    }

    HttpResponse deliver(std::string_view body = an_event) const {
        return post("/feeds/f/webhook", body, signature(body));
    }
};

} // namespace

TEST_CASE_METHOD(Inbox, "a webhook refuses alike whatever is not signed for a feed that has one") {
    service.log.feed("plain").create();
    const HttpResponse refusal = post("/feeds/f/webhook", an_event);
    check_problem(refusal, 401, "invalid_signature");
    for (const HttpResponse& response :
         {post("/feeds/f/webhook", an_event, signature(an_event, "other")),
          post("/feeds/f/webhook", an_event, signature("{}")),
          post("/feeds/f/webhook", an_event, issue(service.log, Scope::admin)),
          post("/feeds/plain/webhook", an_event, signature(an_event)),
          post("/feeds/absent/webhook", an_event, signature(an_event))}) {
        CHECK(response.body == refusal.body);
    }
    for (const char* const secret : {"", " , ", "whsec_"}) {
        set_secret(secret);
        CHECK(post("/feeds/f/webhook", an_event, signature(an_event, "")).body == refusal.body);
    }
    CHECK(feed.info().count == 0);
    CHECK(service.log.feeds().size() == 2);
}

TEST_CASE_METHOD(Inbox, "the operator is told of a wrong signature once a minute") {
    std::vector<std::string> told;
    service.options.on_error = [&](std::string_view message) { told.emplace_back(message); };
    for (const auto pause : {0s, 59s, 1s}) {
        now = now.load() + pause;
        CHECK(post("/feeds/f/webhook", an_event, signature(an_event, "other")).status == 401);
    }
    REQUIRE(told.size() == 2);
    CHECK_THAT(told[0], Contains("not signed with the secret in FEEDLOG_SECRET_INBOX"));
}

TEST_CASE_METHOD(Inbox, "a signature opens no other route, and a log with a webhook is not open") {
    check_problem(post("/feeds/f", an_event, signature(an_event)), 401, "no_token");
    feed.configure({});
    check_problem(get("/feeds/f"), 401, "no_token");
    check_problem(deliver(), 401, "invalid_signature");
}

TEST_CASE_METHOD(Inbox, "a webhook's timestamp may be five minutes off") {
    const HttpHeaders headers = signature(an_event);
    const auto offset = GENERATE(-301s, -300s, 300s, 301s);
    now = now.load() + offset;
    CHECK(post("/feeds/f/webhook", an_event, headers).status ==
          (std::chrono::abs(offset) > 300s ? 401 : 201));
}

TEST_CASE_METHOD(Inbox, "a signed body that is no valid JSON is kept as bytes") {
    const std::string body = R"({"a":"\ud83d"})";
    HttpHeaders headers = signature(body);
    headers.emplace_back("Content-Type", "application/json");
    CHECK(post("/feeds/f/webhook", body, headers).status == 201);
    CHECK_THAT(std::string{feed.read().json()},
               Contains(R"("data_base64":"eyJhIjoiXHVkODNkIn0=")"));
}

TEST_CASE_METHOD(Inbox, "a redelivery is stored once within seven days") {
    CHECK(deliver().status == 201);
    now = now.load() + 7 * 24h - 1s;
    CHECK(deliver().status == 200);
    now = now.load() + 2s;
    CHECK(deliver().status == 201);
}

TEST_CASE_METHOD(Inbox, "only an admin of all feeds sets a webhook, to a secret's variable") {
    const auto patch = [&](const HttpHeaders& token, const std::string& variable) {
        return request("PATCH", "/feeds/f/settings",
                       R"({"webhook":{"scheme":"github","secretEnv":")" + variable + "\"}}", token);
    };
    const HttpHeaders owner = issue(service.log, Scope::admin);
    const HttpHeaders tenant = issue(service.log, Scope::admin, {"f"});
    check_problem(patch(tenant, "FEEDLOG_SECRET_OTHER"), 403, "insufficient_scope", "all feeds");
    check_problem(patch(owner, "HOME"), 400, "invalid_argument", "FEEDLOG_SECRET_");
    CHECK(
        request("PUT", "/feeds/f/settings", get("/feeds/f/settings", tenant).body, tenant).status ==
        200);
    CHECK(request("PATCH", "/feeds/f/settings", R"({"maxEvents":9})", tenant).status == 200);
    check_problem(request("PUT", "/feeds/f/settings", "{}", tenant), 403, "insufficient_scope");
    CHECK(deliver().status == 201);
    CHECK(patch(owner, "FEEDLOG_SECRET_OTHER").status == 200);
    CHECK(feed.info().settings.webhook == Webhook{WebhookScheme::github, "FEEDLOG_SECRET_OTHER"});
}

TEST_CASE_METHOD(Site, "a feed is a target of CloudEvents webhooks") {
    const auto in_url = [&](Scope scope) {
        return "/feeds/f?access_token=" + http::issue_token(service.log, {"t", {scope}}).secret;
    };
    const std::string target = in_url(Scope::write);
    const HttpHeaders sender{{"WebHook-Request-Origin", "sender.example"},
                             {"Origin", "sender.example"}};
    const HttpResponse consent = request(
        "OPTIONS", GENERATE_COPY(as<bool>{}, false, true) ? target : "/feeds/f", "", sender);
    CHECK(consent.status == 200);
    CHECK(consent.header("webhook-allowed-origin") == "sender.example");
    CHECK_THAT(consent.header("allow"), Contains("POST"));
    CHECK_FALSE(feed.exists());
    check_problem(request("OPTIONS", "/feeds/f?access_token=wrong", "", sender), 401,
                  "invalid_token");
    check_problem(post(in_url(Scope::admin), an_event), 403, "insufficient_scope", "write");
    CHECK(post(target, an_event, sender).status == 201);
    CHECK(feed.info().count == 1);
}

} // namespace feedlog::test
