#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "tools/program.hpp"

#include <csignal>
#include <regex>
#include <set>

namespace feedlog::test {
namespace {

std::set<std::string> matches_in(const std::string& text, const char* pattern) {
    const std::regex regex{pattern};
    return {std::sregex_token_iterator{text.begin(), text.end(), regex, 1}, {}};
}

} // namespace

TEST_CASE("the C example appends and follows beside a sidecar") {
    const Words example{C_EXAMPLE};
    const Scratch scratch;
    const Sidecar sidecar{serve(scratch / "shop")};
    const std::string orders = sidecar.url + "/feeds/orders";
    const Words get_cursor{"curl", "-s", orders + "/cursors/c"};
    for (long start = 1; start <= 2; ++start) {
        Process follower{example + Words{scratch / "shop"}};
        CHECK_THAT(follower.read_line(), Contains("order.placed") && Contains("19.99"));
        output_of({"append", orders}, R"({"type":"from.the.sidecar"})");
        CHECK_THAT(follower.read_line(), Contains("from.the.sidecar"));
        REQUIRE(eventually(
            [&] { return run(get_cursor).out.find(R"("lag":0)") != std::string::npos; }));
        follower.signal(SIGINT);
        const Outcome end = follower.finish();
        CHECK(end.out + end.err == "");
        CHECK(end.status == 0);
        CHECK(std::ranges::count(output_of({"dump", orders}), '\n') == 2 * start);
    }
    const Outcome unprinted =
        run(Words{"sh", "-c", R"(exec "$@" >/dev/full)", "sh"} + example + Words{scratch / "shop"});
    CHECK(unprinted.status != 0);
    CHECK_THAT(run(get_cursor).out, Contains(R"("lag":1)"));
    check_refusal(run(example + Words{scratch / "no/folder"}), 1, "not_found: cannot");
}

TEST_CASE("the library exports what its header declares and links no TLS") {
    const auto declared = matches_in(read_file(C_HEADER), R"((feedlog_\w+)\()");
    CHECK(declared.count("feedlog_open") == 1);
    CHECK(matches_in(run({"nm", "-D", "--defined-only", C_LIBRARY}).out, R"((\S+)\n)") == declared);
    CHECK_THAT(run({"ldd", C_LIBRARY}).out,
               Contains("lmdb") && !Contains("libssl") && !Contains("libcrypto"));
}

} // namespace feedlog::test
