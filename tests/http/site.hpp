#pragma once

#include "routes/table.hpp"
#include "support/catch.hpp"
#include "support/http_client.hpp"
#include "support/sample_log.hpp"

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::test {

inline constexpr std::string_view an_event = R"({"type":"t"})";

/// The routes on a temporary log, with no socket. The clock stands still until a test moves it.
struct Site {
    explicit Site(http::ServerOptions options = {})
        : service{Log::temporary({.clock = [this] { return now.load(); }}), std::move(options)} {}

    std::atomic<Time> now = parse_time("2026-01-02T10:00:00Z");
    http::Service service;
    Feed feed = service.log.feed("f");

    /// `Host: localhost` is added unless a host is given.
    http::Outcome start(std::string_view method, std::string_view target,
                        std::string_view body = {}, const HttpHeaders& headers = {}) const;

    /// Runs a request that does not wait.
    HttpResponse request(std::string_view method, std::string_view target,
                         std::string_view body = {}, const HttpHeaders& headers = {}) const;
    HttpResponse get(std::string_view target, const HttpHeaders& headers = {}) const;
    HttpResponse post(std::string_view target, std::string_view body,
                      const HttpHeaders& headers = {}) const;
};

HttpResponse as_sent(const http::Response& response);

/// Appends events in one batch, each with a string of `data_bytes` as its data.
std::vector<Id> fill(const Feed& feed, std::size_t count, std::size_t data_bytes = 0);

/// The ids of the events in a JSON text.
std::vector<Id> ids_in(std::string_view body);

/// Checks that the response is a problem with this status and code, and that it holds this text.
void check_problem(const HttpResponse& response, int status, std::string_view code,
                   const std::string& text = {});

} // namespace feedlog::test
