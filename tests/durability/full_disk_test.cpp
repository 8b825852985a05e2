#include "support/http_client.hpp"
#include "support/scratch.hpp"
#include "tools/program.hpp"

namespace feedlog::test {

TEST_CASE("a server with no room answers 507 and resumes after a trim") {
    const Scratch scratch;
    const bool capped = GENERATE(true, false);
    const std::size_t data_bytes = GENERATE(2000U, 40'000U);
    CAPTURE(capped, data_bytes);
    const std::string mount = R"(mount -t tmpfs -o size=2m small "$0" && exec "$@")";
    const Sidecar sidecar{
        capped ? serve(scratch / "log", {"--max-file-size", "1MiB"})
               : Words{"unshare", "--map-root-user", "--mount", "sh", "-c", mount, scratch.path()} +
                     serve(scratch / "log")};
    HttpClient client{sidecar.url};
    const std::string event = R"({"type":"t","data":")" + std::string(data_bytes, 'x') + "\"}";

    for (int round = 0; round < 3; ++round) {
        std::size_t count = 0;
        HttpResponse answer;
        while ((answer = client.post("/feeds/f", event)).status == 201 && count < 2000) {
            ++count;
        }
        CHECK(answer.status == 507);
        CHECK_THAT(answer.body, Contains("no_space"));
        CHECK(count * data_bytes > 500'000);
        CHECK(client.get("/healthz?write").status == 507);
        CHECK(client.get("/healthz").status == 200);
        CHECK(client.get("/feeds/f").status == 200);
        CHECK(client.request("PUT", "/feeds/f/cursors/c", R"({"position":"$"})").status == 200);

        CHECK_THAT(client.post("/feeds/f/trim", R"({"keep":0})").body,
                   Contains(':' + std::to_string(count)));
        CHECK(client.get("/healthz?write").status == 200);
    }
    CHECK(client.post("/feeds/f", event).status == 201);
}

TEST_CASE("a log with holes gives space back on a full disk, and can be trimmed on one") {
    const Scratch scratch;
    const std::string mount = R"(mount -t tmpfs -o size=8m small "$0" && exec "$@")";
    const Sidecar sidecar{
        Words{"unshare", "--map-root-user", "--mount", "sh", "-c", mount, scratch.path()} +
        serve(scratch / "log")};
    const std::string other =
        "/proc/" + std::to_string(sidecar.process.pid()) + "/root" + (scratch / "other");
    HttpClient client{sidecar.url};
    const std::string event =
        R"({"type":"t","data":")" + std::string(GENERATE(2000U, 40'000U), 'x') + "\"}";
    const auto append_until_full = [&] {
        std::size_t count = 0;
        int status = 0;
        while ((status = client.post("/feeds/f", event).status) == 201) {
            ++count;
        }
        CHECK(status == 507);
        return count;
    };
    const auto trim_to = [&](std::size_t keep) {
        return client.post("/feeds/f/trim", R"({"keep":)" + std::to_string(keep) + '}').body;
    };
    const std::size_t kept = append_until_full() / 8;
    trim_to(kept);
    CHECK(client.post("/shrink", "").status == 200);
    CHECK(run({"sh", "-c", R"(cat /dev/zero >"$0")", other}).status != 0);
    CHECK(std::filesystem::file_size(other) > 4'000'000);

    for (std::size_t round = 0; round < 3; ++round) {
        const std::size_t added = append_until_full();
        CHECK(client.request("PUT", "/feeds/f/cursors/c", R"({"position":"$"})").status == 200);
        CHECK(trim_to(kept / 2) ==
              R"({"removed":)" + std::to_string(added + (round == 0 ? kept - kept / 2 : 0)) + '}');
        CHECK((round == 0 || added * event.size() > 200'000));
    }
    CHECK(client.post("/feeds/f/erase", R"({"subject":"s"})").body == R"({"removed":0})");
    std::filesystem::remove(other);
    CHECK(append_until_full() * event.size() > 4'000'000);
    CHECK(client.get("/backup").status == 507);
    CHECK(client.get("/feeds/f").status == 200);
}

} // namespace feedlog::test
