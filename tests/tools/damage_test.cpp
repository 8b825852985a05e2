#include "support/http_client.hpp"
#include "support/sample_log.hpp"
#include "tools/shop.hpp"

#include <feedlog/feedlog.hpp>

#include <csignal>
#include <fstream>

namespace feedlog::test {
namespace {

/// A shop with 3,000 orders, of which the one with the id `1500-0` has a wrong byte.
struct DamagedShop : Shop {
    DamagedShop() {
        import(orders(1, 3000, 500));
        output_of({"compact", log});
        const auto offset = static_cast<std::streamoff>(read_file(log).find("<1500>"));
        std::fstream{log, std::ios::in | std::ios::out | std::ios::binary}.seekp(offset).put('!');
    }

    const std::string all_others = orders(1, 1499, 500) + orders(1501, 3000, 500);
};

} // namespace

TEST_CASE_METHOD(DamagedShop,
                 "Verify names a damaged range and salvage loses only the damaged event") {
    const std::string bytes = read_file(log);
    const Outcome found = run(program({"verify", log}));
    CHECK(found.status == 1);
    CHECK_THAT(found.out, Contains("\"f\""));
    CHECK_THAT(found.err, Contains("--salvage") && Contains("--repair"));
    const Outcome saved = run(program({"verify", log, "--salvage", copy, "--json"}));
    CHECK(saved.status == 1);
    CHECK_THAT(saved.out, Contains(R"("feed":"f","after":"1499-0")"));
    CHECK((output_of({"dump", copy}) == all_others));
    CHECK((read_file(log) == bytes));
}

TEST_CASE_METHOD(DamagedShop, "A server finds damage unasked and shows it until it is repaired") {
    Sidecar server{serve(log)};
    const auto scrape = [&] { return HttpClient{server.url}.get("/metrics").body; };
    const auto shows = [&](const std::string& text) {
        return scrape().find(text) != std::string::npos;
    };
    REQUIRE(eventually([&] { return shows("feedlog_scrape_damaged 1"); }));
    CHECK_THAT(output_of({"info", server.url}), Contains("the feed \"f\" is damaged"));
    REQUIRE(eventually([&] {
        return output_of({"info", log, "--json"}).find(R"("damage":[{)") != std::string::npos;
    }));

    CHECK_THAT(output_of({"verify", log, "--repair"}),
               Contains("is repaired") && Contains("is sound"));
    CHECK(shows("feedlog_scrape_damaged 0"));
    CHECK_THAT(output_of({"info", log}), !Contains("damage"));
    CHECK((output_of({"dump", server.url + "/feeds/f"}) == all_others));

    server.process.signal(SIGTERM);
    const std::string logged = server.process.finish().err;
    CHECK_THAT(logged, Contains("is damaged"));
    CHECK(logged.find("is damaged") == logged.rfind("is damaged"));
}

TEST_CASE_METHOD(Shop, "A copy that was taken while a server wrote is salvaged") {
    import(orders(1, 3000, 500));
    output_of({"configure", log, "busy", "--max-events", "500"});
    std::string torn = read_file(log).substr(0, 8192);
    const Sidecar server{serve(log)};
    // Each part of the copy is read after some more checkpoints.
    for (std::string bytes = read_file(log); torn.size() < bytes.size(); bytes = read_file(log)) {
        torn += bytes.substr(torn.size(), 256 << 10);
        output_of({"append", server.url + "/feeds/busy"}, orders(1, 400, 500));
    }
    write_file(scratch / "torn", torn);
    CHECK(run(program({"verify", scratch / "torn", "--salvage", copy})).status == 1);
    CHECK((output_of({"dump", copy, "f"}) == orders(1, 3000, 500)));
    output_of({"verify", copy});
}

} // namespace feedlog::test
