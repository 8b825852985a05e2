#pragma once

#include "http/site.hpp"

#include <feedlog/http/server.hpp>

#include <mutex>

namespace feedlog::test {

/// A server on a free port, with an empty feed `f`.
class Running {
public:
    explicit Running(http::ServerOptions options = {}) : server{log, local(std::move(options))} {
        feed.create();
    }

    std::string reports() {
        const std::scoped_lock lock{mutex_};
        return reports_;
    }

private:
    http::ServerOptions local(http::ServerOptions options) {
        options.listen = "127.0.0.1:0";
        options.on_error = [this](std::string_view message) {
            const std::scoped_lock lock{mutex_};
            reports_.append(message).append("\n");
        };
        return options;
    }

    std::mutex mutex_;
    std::string reports_;

public:
    Log log = Log::temporary();
    Feed feed = log.feed("f");
    http::Server server;
    const std::string& url = server.url();
};

/// Connections are accepted and read in order, so a new one is answered after what came before.
inline void catch_up(const std::string& url) {
    REQUIRE(HttpClient{url}.get("/healthz").status == 200);
}

} // namespace feedlog::test
