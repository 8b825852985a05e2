// Crowds of rude clients against the real program. tests/http has each rudeness on its own, with
// the answer that it gets; here it matters what is left behind.

#include "support/effort.hpp"
#include "support/http_client.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "tools/program.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <list>

// A sanitizer keeps freed memory, and needs more than any cap allows.
extern "C" [[gnu::weak]] void __sanitizer_print_stack_trace(); // NOLINT(*-identifier-naming)

namespace feedlog::test {
namespace {

const bool sanitized = __sanitizer_print_stack_trace != nullptr;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// The 8 MiB that the program keeps for reuse, and the records of sockets that it has had.
constexpr std::size_t spare_bytes = 14 * mebibyte;

std::string get(const std::string& target) {
    return "GET " + target + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
}

std::string post(const std::string& header) {
    return "POST /feeds/rude HTTP/1.1\r\nHost: localhost\r\n" + header + "\r\n\r\n";
}

std::string times(std::size_t count, const std::string& text) {
    std::string all;
    while (count-- > 0) {
        all += text;
    }
    return all;
}

/// A connection to a port on loopback that reads nothing, and leaves with a reset or a close.
class Rude {
public:
    Rude(std::uint16_t port, bool resets) {
        const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
        const linger abrupt{resets ? 1 : 0, 0};
        const timeval wait_limit{60, 0};
        ::setsockopt(socket_, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
        ::setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &wait_limit, sizeof wait_limit);
        REQUIRE(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
                0);
    }
    Rude(const Rude&) = delete;
    Rude& operator=(const Rude&) = delete;
    ~Rude() { ::close(socket_); }

    /// The server may hang up half way, which is its right.
    void send(std::string_view bytes) const {
        ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }

private:
    int socket_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

/// A server, one polite client that stays throughout, and a crowd that comes and goes.
class Siege {
public:
    explicit Siege(const Words& launcher = {})
        : sidecar_{launcher + serve(scratch_ / "log", {"--feed", "quiet", "--feed", "rude"})} {
        rlimit limit{};
        ::getrlimit(RLIMIT_NOFILE, &limit);
        limit.rlim_cur = limit.rlim_max;
        ::setrlimit(RLIMIT_NOFILE, &limit);
        Log::open(scratch_ / "log").feed("big").append(sample_events(1000, 4000));
        check_polite_client();
        idle_descriptors_ = descriptors();
        idle_bytes_ = private_bytes();
    }

    const std::string& url() const { return sidecar_.url; }

    void admit(std::size_t count, const std::string& bytes) {
        const auto port = static_cast<std::uint16_t>(std::stoi(url().substr(url().rfind(':') + 1)));
        for (std::size_t index = 0; index < count; ++index) {
            crowd_.emplace_back(port, index % 2 == 0).send(bytes);
        }
    }

    void await_descriptors(std::size_t count) const {
        REQUIRE(eventually([&] { return descriptors() >= count; }));
    }

    void await_crowd() const { await_descriptors(idle_descriptors_ + crowd_.size()); }

    void check_polite_client() {
        REQUIRE(polite_.post("/feeds/polite", R"({"type":"a"})").status == 201);
        REQUIRE(polite_.get("/feeds/polite").status == 200);
    }

    /// The crowd leaves at once, and the server must then be as it was before.
    void lift(std::string_view name) {
        check_polite_client();
        const std::size_t clients = crowd_.size();
        const std::size_t busy_bytes = private_bytes();
        crowd_.clear();
        check_polite_client();
        CHECK(eventually([&] { return descriptors() <= idle_descriptors_; }));
        const bool returned =
            sanitized || eventually([&] { return private_bytes() < idle_bytes_ + spare_bytes; });
        fmt::print("rude: {} {}: private KiB {} before, {} during, {} after\n", clients, name,
                   idle_bytes_ / 1024, busy_bytes / 1024, private_bytes() / 1024);
        CHECK(returned);
        CHECK(HttpClient{url()}.get("/feeds/rude").body == "[]");
        sidecar_.process.signal(SIGTERM);
        CHECK(sidecar_.process.finish().status == 0);
    }

private:
    std::string proc() const { return fmt::format("/proc/{}", sidecar_.process.pid()); }

    std::size_t descriptors() const {
        return static_cast<std::size_t>(
            std::distance(std::filesystem::directory_iterator{proc() + "/fd"}, {}));
    }

    std::size_t private_bytes() const {
        std::ifstream status{proc() + "/status"};
        for (std::string word; status >> word && word != "RssAnon:";) {
        }
        std::size_t kibibytes = 0;
        if (!(status >> kibibytes)) {
            FAIL("the server has ended");
        }
        return kibibytes * 1024;
    }

    Scratch scratch_;
    Sidecar sidecar_;
    HttpClient polite_{sidecar_.url};
    std::list<Rude> crowd_;
    std::size_t idle_descriptors_ = 0;
    std::size_t idle_bytes_ = 0;
};

} // namespace

TEST_CASE("Ten thousand waiting polls that leave at once leave nothing behind", "[soak][rude]") {
    Siege siege;
    for (int wave = 0; wave < 10; ++wave) {
        siege.admit(1000, get("/feeds/quiet?timeout=60000"));
        siege.await_crowd();
    }
    siege.lift("waiting polls");
}

TEST_CASE("Clients that stall or reset in mid-request append nothing and leave nothing behind",
          "[soak][rude]") {
    Siege siege;
    const std::string events = times(3000, R"({"type":"a"})");
    const std::size_t count = rounds(100, 700);
    siege.admit(count, "");
    siege.admit(count, "GET /feeds/quiet HTTP/1.1\r\nX-Slow: " + std::string(4000, 'a'));
    siege.admit(count, post("Content-Length: 1000000") + events);
    siege.admit(count, post("Transfer-Encoding: chunked") +
                           fmt::format("{:x}\r\n{}\r\n", events.size(), events));
    siege.await_crowd();
    siege.lift("unfinished requests");
}

TEST_CASE("Clients that pipeline and never read leave nothing behind", "[soak][rude]") {
    Siege siege;
    const std::size_t count = rounds(10, 100);
    siege.admit(count, times(200, get("/feeds/big")));
    siege.admit(count, get("/feeds/quiet?timeout=60000") + times(200, get("/feeds/big")));
    siege.await_crowd();
    siege.lift("readers that never read");
}

// UBSan opens a pipe to check a virtual call, and aborts when no descriptor is left for it.
TEST_CASE("More clients than descriptors do not keep a connected one from appending",
          "[soak][rude][unsanitized]") {
    Siege siege{{"prlimit", "--nofile=200"}};
    siege.admit(400, get("/feeds/quiet?timeout=60000"));
    siege.await_descriptors(200);
    siege.lift("clients for 200 descriptors");
}

TEST_CASE("Oversized input is refused by a server under a memory cap", "[soak][rude]") {
    Siege siege{sanitized ? Words{} : Words{"prlimit", fmt::format("--data={}", 512 * mebibyte)}};
    const auto status_of = [&](const std::string& bytes) {
        HttpClient client{siege.url()};
        client.send_raw(bytes);
        return client.receive().status;
    };
    CHECK(status_of(post("Content-Length: 1000000000000")) == 413);
    CHECK(status_of(post("Transfer-Encoding: chunked") + "ffffffffff\r\n") == 413);
    CHECK(status_of(post("X-Long: " + std::string(100'000, 'a'))) == 431);

    // Each body is within the limit, and together they are over the cap.
    siege.admit(rounds(40, 80),
                post("Content-Length: 16000000") + times(15'000, std::string(1000, ' ')));
    siege.lift("large bodies");
}

} // namespace feedlog::test
