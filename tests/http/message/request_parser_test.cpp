#include "http/site.hpp"
#include "message/problem.hpp"
#include "message/request_parser.hpp"

namespace feedlog::test {
namespace {

const std::string plain_head = "POST / HTTP/1.1\r\nHost: h\r\n";
const std::string chunked_head = plain_head + "Transfer-Encoding: Chunked\r\n\r\n";

/// The requests in `bytes` when they arrive in pieces of this size. Bodies may have 10 bytes.
std::vector<http::Request> parse(std::string_view bytes, std::size_t piece) {
    http::RequestParser parser{10};
    std::vector<http::Request> requests;
    std::string unparsed;
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
        unparsed += bytes.substr(at, piece);
        unparsed.erase(0, parser.put(unparsed));
        while (parser.stage() == http::RequestParser::Stage::done) {
            requests.push_back(parser.take());
            unparsed.erase(0, parser.put(unparsed));
        }
    }
    return requests;
}

HttpResponse refusal(std::string_view bytes, std::size_t piece) {
    try {
        parse(bytes, piece);
        return {};
    } catch (const std::exception&) {
        return as_sent(http::problem(std::current_exception()));
    }
}

} // namespace

TEST_CASE("requests are the same however they are split") {
    const std::string bytes = plain_head + "Content-Length: 3\r\n\r\nabc\r\n" + chunked_head +
                              "1;x=y\r\nd\r\n2\r\nef\r\n0\r\n\r\n" + chunked_head + "0\r\n\r\n" +
                              "GET /a?b=[] HTTP/1.0\r\n\r\n";
    for (std::size_t piece = 1; piece <= bytes.size(); ++piece) {
        CAPTURE(piece);
        const auto requests = parse(bytes, piece);
        REQUIRE(requests.size() == 4);
        CHECK(requests[0].header("host") == "h");
        CHECK(requests[0].body == "abc");
        CHECK(requests[1].body == "def");
        CHECK(requests[2].body.empty());
        CHECK(requests[3].target == "/a?b=[]");
        CHECK_FALSE(requests[3].keep_alive);
    }
}

TEST_CASE("the head of a request may have 32 KiB and no more") {
    const std::size_t piece = GENERATE(1U, 1000U, 100'000U);
    const auto head = [](std::size_t size) {
        std::string text = plain_head;
        while (text.size() < 20'000) {
            text += "Many: short ones\r\n";
        }
        return text + "Long: " + std::string(size - text.size() - 10, 'x') + "\r\n\r\n";
    };
    CHECK(parse(head(32768), piece).size() == 1);
    check_problem(refusal(head(32769), piece), 431, "headers_too_large", "32");
    check_problem(refusal("GET /" + std::string(40'000, 'x'), piece), 431, "headers_too_large");
}

TEST_CASE("a body may be as large as the limit and is refused before more arrives") {
    CHECK(parse(plain_head + "Content-Length: 10\r\n\r\n0123456789", 7).size() == 1);
    check_problem(refusal(plain_head + "Content-Length: 11\r\n\r\n", 7), 413, "too_large");
    CHECK(parse(chunked_head + "5\r\n01234\r\n5\r\n56789\r\n0\r\n\r\n", 7).size() == 1);
    check_problem(refusal(chunked_head + "5\r\n01234\r\n6\r\n", 7), 413, "too_large");
}

TEST_CASE("a declared length reserves no memory") {
    http::RequestParser parser{1 << 24};
    parser.put(plain_head + "Content-Length: 16000000\r\n\r\nabc");
    CHECK(parser.request().body == "abc");
    CHECK(parser.request().body.capacity() < 1000);
}

TEST_CASE("chunk headers and trailers are bounded") {
    const std::size_t piece = GENERATE(1000U, 100'000U);
    const std::string filler(70'000, 'x');
    // Newer versions of Beast refuse this one themselves.
    CHECK_THAT(refusal(chunked_head + "1;a=" + filler, piece).body,
               Contains("a chunk's header") || Contains("bad chunk extension"));
    check_problem(refusal(chunked_head + "0\r\nA: " + filler + "\r\n\r\n", piece), 431,
                  "headers_too_large");
}

TEST_CASE("a trailer never counts as a header") {
    const auto requests = parse(chunked_head + "0\r\nce-type: t\r\nConnection: close\r\n\r\n", 9);
    CHECK_FALSE(requests.at(0).header("ce-type"));
    CHECK(requests.at(0).keep_alive);
}

TEST_CASE("a request whose end is in doubt is refused") {
    const std::string headers = GENERATE(
        "Transfer-Encoding: gzip", "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked, gzip", "Transfer-Encoding: gzip\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1", "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: -1", "Content-Length : 1");
    check_problem(refusal(plain_head + headers + "\r\n\r\nGET / HTTP/1.1\r\n\r\n", 1000), 400,
                  "invalid_argument");
}

} // namespace feedlog::test
