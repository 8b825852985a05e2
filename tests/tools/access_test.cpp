#include "support/http_client.hpp"
#include "support/scratch.hpp"
#include "support/scripted_server.hpp"
#include "tools/program.hpp"

#include <csignal>

namespace feedlog::test {
namespace {

struct Exposed {
    Scratch scratch;
    std::string log = scratch / "a.feedlog";

    static std::string create(const std::string& place, const Words& flags) {
        const std::string line = output_of(Words{"token", "create", place} + flags);
        REQUIRE_THAT(line, Matches("feedlog_[0-9a-f]{64}\n"));
        return line.substr(0, line.size() - 1);
    }

    /// The id of the token that comes first by name.
    std::string first_id() const {
        const std::string table = output_of({"token", "list", log});
        return table.substr(table.find('\n') + 1, 16);
    }
};

} // namespace

TEST_CASE_METHOD(Exposed, "A token made or revoked on the file holds in a running server at once") {
    Sidecar sidecar{serve(log, {"--feed", "f"})};
    HttpClient client{sidecar.url};
    REQUIRE(client.get("/feeds/f").status == 200);
    const std::string secret =
        create(log, {"--name", "mailer", "--scope", "consume", "--feed", "f", "--expires", "30d"});
    const HttpHeaders token{{"Authorization", "Bearer " + secret}};
    CHECK(client.get("/feeds/f").status == 401);
    CHECK(client.get("/feeds/f", token).status == 200);
    CHECK_THAT(output_of({"token", "list", log, "--json"}),
               Contains(R"("name":"mailer","scopes":["consume"],"feeds":["f"],"expiresAt":"2)"));

    const Outcome mistaken = run(program({"token", "revoke", log, secret}));
    check_refusal(mistaken, 1, "feedlog token list");
    const std::string id = first_id();
    CHECK(output_of({"token", "revoke", log, id}) == "revoked " + id + '\n');
    CHECK(client.get("/feeds/f", token).status == 401);

    sidecar.process.signal(SIGTERM);
    CHECK_THAT(sidecar.process.finish().err + mistaken.err + read_file(log), !Contains(secret));
    check_refusal(run(serve(log, {"--no-auth"})), 2, "has had a token");
}

TEST_CASE_METHOD(Exposed, "A token that is refused leaves no log behind") {
    for (const auto& [flags, cause] : std::vector<std::pair<Words, std::string>>{
             {{"--scope", "read"}, "--name"},
             {{"--name", "a"}, "needs a scope"},
             {{"--name", "a", "--scope", "all"}, "read, consume, write or admin"},
             {{"--name", "a", "--scope", "read", "--feed", ""}, "--feed"},
             {{"--name", "a", "--scope", "read", "--expires", "2020-01-01"}, "--expires"},
             {{"--name", "a", "--scope", "read", "--expires", "0s"}, "--expires"}}) {
        check_refusal(run(program(Words{"token", "create", log} + flags)), 2, cause);
    }
    CHECK_FALSE(std::filesystem::exists(log));
}

TEST_CASE_METHOD(Exposed, "Commands work over TLS and a hangup renews the certificate") {
    const Certificate first{scratch / "first", "IP:127.0.0.1"};
    const std::string owner = create(log, {"--name", "owner", "--scope", "admin"});
    Sidecar sidecar{serve(log, {"--tls-cert", first.pem, "--tls-key", first.key})};
    const Words as_owner{"--ca-cert", first.pem, "--token", owner};
    const std::string writer =
        create(sidecar.url, Words{"--name", "app", "--scope", "write"} + as_owner);
    const Words as_writer{"--ca-cert", first.pem, "--token", writer};
    const std::string feed = sidecar.url + "/feeds/f";
    CHECK(output_of(Words{"append", feed} + as_writer, one_event) == "appended 1 event to \"f\"\n");
    check_refusal(run(program(Words{"dump", feed} + as_writer)), 1, "the scope read");
    CHECK(output_of(Words{"token", "list", sidecar.url} + as_owner) ==
          output_of({"token", "list", log}));
    output_of(Words{"token", "revoke", sidecar.url, first_id()} + as_owner);
    check_refusal(run(program(Words{"append", feed} + as_writer), one_event), 1, "revoked");

    const Certificate renewed{scratch / "first", "IP:127.0.0.1"};
    const Words dump = Words{"dump", feed} + as_owner;
    check_refusal(run(program(dump)), 1, "certificate");
    sidecar.process.signal(SIGHUP);
    while (run(program(dump)).status != 0) {
    }
    write_file(renewed.key, "");
    sidecar.process.signal(SIGHUP);
    sidecar.process.signal(SIGTERM);
    const Outcome outcome = sidecar.process.finish();
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.err, Contains("info read the certificate again") &&
                                Contains("error the certificate stays as it was"));
}

TEST_CASE_METHOD(Exposed, "A server takes over the Unix socket of one that was killed") {
    const std::string socket = scratch / "s";
    for (int round = 0; round < 2; ++round) {
        Process server{program({"serve", log, "--listen", "unix:" + socket})};
        CHECK(server.read_line() == "listening on unix:" + socket);
        CHECK(run({"curl", "-fsS", "--unix-socket", socket, "localhost/feeds/f", "-d", one_event})
                  .status == 0);
        server.signal(SIGKILL);
        server.finish();
        CHECK(std::filesystem::is_socket(socket));
    }
}

TEST_CASE_METHOD(Exposed, "A read-only server leaves its file as it is and follows a writer") {
    check_refusal(run(serve(log, {"--read-only"})), 1, "a.feedlog");
    output_of({"append", log, "f"}, one_event + one_event);
    check_refusal(run(serve(log, {"--read-only", "--feed", "g"})), 2, "--read-only");
    const std::string before = read_file(log);
    const std::string tokens = scratch / "tokens.json";
    write_file(tokens, R"([{"name":"a","scopes":["admin"],"token":"0123456789abcdef"}])");
    const Sidecar sidecar{serve(log, {"--read-only", "--tokens-file", tokens, "--public-cache"},
                                {"FEEDLOG_PUBLIC_READ=e,f", "FEEDLOG_CORS=https://shop.example"})};
    HttpClient client{sidecar.url};
    const HttpResponse page =
        client.get("/feeds/f?lastEventId=0-0&limit=1", {{"Origin", "https://shop.example"}});
    CHECK(page.header("cache-control") == "public, max-age=31536000, s-maxage=60");
    CHECK(page.header("access-control-allow-origin") == "https://shop.example");
    CHECK_THAT(
        client.post("/feeds/f", one_event, {{"Authorization", "Bearer 0123456789abcdef"}}).body,
        Contains("read_only"));
    CHECK(read_file(log) == before);

    HttpClient poller{sidecar.url};
    poller.send("GET", "/feeds/f?timeout=30000&type=b");
    output_of({"append", log, "f"}, R"({"type":"b"})");
    CHECK_THAT(poller.receive().body, Contains(R"("type":"b")"));
}

TEST_CASE_METHOD(Exposed, "Options about access that contradict or are unusable create no file") {
    for (const auto& [flags, cause] : std::vector<std::pair<Words, std::string>>{
             {{"--no-auth", "--require-auth"}, "cannot go with --require-auth"},
             {{"--no-auth", "--public-read", "f"}, "cannot go with --public-read"},
             {{"--tokens-file", scratch / "none.json"}, "none.json"},
             {{"--tokens-file", scratch.path()}, "regular file"},
             {{"--tls-key", "key.pem"}, "both"},
             {{"--cors", "*"}, "wildcard"}}) {
        check_refusal(run(serve(log, flags)), 2, cause);
    }
    CHECK_FALSE(std::filesystem::exists(log));
}

} // namespace feedlog::test
