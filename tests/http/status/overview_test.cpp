#include "http/access/guarded.hpp"

#include <boost/json/parse.hpp>

namespace feedlog::test {
namespace {

std::vector<std::string> names_in(const HttpResponse& response, std::string_view member) {
    const boost::json::value body = boost::json::parse(response.body);
    std::vector<std::string> names;
    for (const auto& one : body.at(member).as_array()) {
        names.emplace_back(one.at("name").as_string());
    }
    return names;
}

using Listed = std::vector<std::string>;

} // namespace

TEST_CASE_METHOD(Site, "totals, consumers and a search cover the token's feeds and no others") {
    const Log& log = service.log;
    for (const auto& [name, count] : {std::pair{"f", 2U}, {"Büro", 9U}, {"hidden-BÜRO", 5U}}) {
        fill(log.feed(name), count);
        log.cursors().save(log.feed(name).key(), name, Position{}, 0);
    }
    const Group group = feed.group("g");
    group.configure();
    group.nack({group.claim().token}, {.permanent = true});
    const HttpHeaders all = issue(log, Scope::read);
    const HttpHeaders some = issue(log, Scope::read, {"f", "Büro"});

    CHECK_THAT(get("/totals", all).body, Contains(R"("feeds":3,"count":16,)"));
    CHECK_THAT(get("/totals", some).body, Contains(R"("feeds":2,"count":11,)"));
    CHECK(names_in(get("/consumers", all), "consumers") == Listed{"Büro", "hidden-BÜRO", "f", "g"});
    CHECK(names_in(get("/consumers", some), "consumers") == Listed{"Büro", "f", "g"});
    CHECK(names_in(get("/consumers?limit=2", all), "consumers") == Listed{"Büro", "g"});
    CHECK(names_in(get("/feeds?search=%C3%BCr", all), "feeds") == Listed{"Büro", "hidden-BÜRO"});
    CHECK(names_in(get("/feeds?search=%C3%BCr", some), "feeds") == Listed{"Büro"});
}

} // namespace feedlog::test
