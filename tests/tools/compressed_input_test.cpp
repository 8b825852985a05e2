#include "support/http_client.hpp"
#include "support/sample_log.hpp"
#include "tools/shop.hpp"

namespace feedlog::test {
namespace {

TEST_CASE_METHOD(Shop, "append reads compressed files and pipes") {
    const std::string tool = GENERATE("gzip", "zstd");
    const std::string packed = run({tool}, orders(1, 1500, 100)).out;
    const std::string joined = packed + run({tool}, orders(1501, 1600)).out;
    write_file(scratch / "cut", packed.substr(0, packed.size() - 5));
    check_refusal(tries({"append"}, {scratch / "cut"}), 2, tool + " data cannot be read");

    write_file(scratch / "events", joined);
    if (GENERATE(false, true)) {
        does({"append"}, {scratch / "events", "--keep-ids"});
    } else {
        import(joined);
    }
    CHECK((dump() == orders(1, 1500, 100) + orders(1501, 1600)));
}

TEST_CASE_METHOD(Shop, "append reads a padded gzip file, and the zstd of pzstd") {
    const std::string padded = run({"gzip"}, orders(1, 5)).out + std::string(512, '\0');
    import(GENERATE(false, true) ? padded : run({"pzstd", "-c"}, orders(1, 5)).out);
    CHECK(dump() == orders(1, 5));
}

TEST_CASE_METHOD(Shop, "append knows a compressed pipe whose first byte comes alone") {
    const std::string packed = run({"gzip"}, orders(1, 5)).out;
    Process append{program(Words{"append"} + feed + Words{"--keep-ids"})};
    append.write(packed.substr(0, 1));
    REQUIRE(eventually([&] { return append.unread_input() == 0; }));
    CHECK(append.finish(packed.substr(1)).status == 0);
    CHECK(dump() == orders(1, 5));
}

// A sanitizer needs more address space than the cap allows.
TEST_CASE_METHOD(Shop, "a small body that inflates to 10 GB gets 413", "[unsanitized]") {
    const std::string tool = GENERATE("gzip", "zstd");
    const std::string part = run({tool}, std::string(100'000'000, ' ')).out;
    std::string bomb;
    for (int count = 0; count < 100; ++count) {
        bomb += part;
    }
    const Sidecar server{Words{"prlimit", "--data=400000000"} + serve(log)};
    HttpClient client{server.url};
    const HttpResponse refusal = client.post("/feeds/f", bomb, {{"Content-Encoding", tool}});
    CHECK(refusal.status == 413);
    CHECK_THAT(refusal.body, Contains("over the limit of 16"));
    CHECK(client.post("/feeds/f", one_event).status == 201);
}

} // namespace
} // namespace feedlog::test
