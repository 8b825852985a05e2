#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

struct ssl_ctx_st;

namespace feedlog::test {

struct SeenRequest {
    std::string method;
    std::string target;
    std::map<std::string, std::string> headers; ///< Names are in lower case.
    std::string body;
    std::size_t number = 0;     ///< Among all requests, from 0.
    std::size_t connection = 0; ///< Among all connections, from 0.
    std::string server_name;    ///< What the client asked for in TLS.

    /// The header with this lower-case name, or an empty string.
    std::string header(const std::string& name) const;

    /// A parameter of the query as it was sent, or an empty string.
    std::string parameter(const std::string& name) const;
};

/// Raw bytes to send. Too few of them on a connection that stays open are a stall.
struct Reply {
    std::string bytes{};
    bool then_close = false;
};

/// A whole response. Each of `headers` ends in CRLF.
Reply reply(int status, std::string_view body = {}, std::string_view headers = {});

/// A certificate that is its own authority, with its key.
struct Certificate {
    /// Makes `STEM.pem` and `STEM.key` for names such as `DNS:localhost,IP:127.0.0.1`. With no
    /// issuer, it signs itself.
    Certificate(const std::string& stem, const std::string& names,
                const Certificate* issuer = nullptr);

    std::string pem;
    std::string key;
};

/// An HTTP server on a free port of 127.0.0.1 that answers as a test says, however badly.
class ScriptedServer {
public:
    /// It is called on the server's threads, so it must not assert.
    using Script = std::function<Reply(const SeenRequest&)>;

    explicit ScriptedServer(Script script, const Certificate* certificate = nullptr);
    explicit ScriptedServer(const Reply& always);
    ScriptedServer(const ScriptedServer&) = delete;
    ScriptedServer& operator=(const ScriptedServer&) = delete;
    ~ScriptedServer();

    std::string url(const std::string& path = "/feed", const std::string& host = "127.0.0.1") const;
    std::vector<SeenRequest> seen() const;

    /// How many connections have ended.
    std::size_t closed() const { return closed_; }

private:
    void accept_all();
    void serve(int socket, std::size_t connection);

    Script script_;
    std::shared_ptr<ssl_ctx_st> tls_;
    int listener_;
    int port_ = 0;
    mutable std::mutex mutex_;
    std::vector<SeenRequest> seen_;
    std::atomic<std::size_t> closed_ = 0;
    std::vector<std::pair<int, std::thread>> connections_;
    std::thread acceptor_;
};

} // namespace feedlog::test
