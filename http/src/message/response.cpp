#include "message/response.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <ctime>

namespace feedlog::http {
namespace {

using Reason = std::pair<int, std::string_view>;

constexpr auto reasons = std::to_array<Reason>({
    {101, "Switching Protocols"},
    {200, "OK"},
    {201, "Created"},
    {202, "Accepted"},
    {204, "No Content"},
    {304, "Not Modified"},
    {400, "Bad Request"},
    {401, "Unauthorized"},
    {403, "Forbidden"},
    {404, "Not Found"},
    {405, "Method Not Allowed"},
    {408, "Request Timeout"},
    {409, "Conflict"},
    {410, "Gone"},
    {412, "Precondition Failed"},
    {413, "Content Too Large"},
    {415, "Unsupported Media Type"},
    {426, "Upgrade Required"},
    {431, "Request Header Fields Too Large"},
    {500, "Internal Server Error"},
    {503, "Service Unavailable"},
    {507, "Insufficient Storage"},
});

/// Formatted once a second, not once a response.
std::string_view current_date() {
    thread_local std::time_t formatted_at = 0;
    thread_local std::string date;
    if (const std::time_t now = std::time(nullptr); now != formatted_at) {
        formatted_at = now;
        date = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
    }
    return date;
}

} // namespace

Download* Response::download() const {
    const auto* held = std::get_if<std::shared_ptr<Download>>(&content);
    return held ? held->get() : nullptr;
}

std::string_view Response::body() const {
    if (const Download* parts = download()) {
        return parts->part();
    }
    const auto* batch = std::get_if<Batch>(&content);
    return batch ? batch->json() : std::get<std::string>(content);
}

std::string_view reason_phrase(int status) {
    const auto* found = std::ranges::find(reasons, status, &Reason::first);
    return found == reasons.end() ? "" : found->second;
}

std::string format_head(const Response& response, Framing framing) {
    std::string head;
    head.reserve(320);
    head.append("HTTP/1.1 ").append(std::to_string(response.status)).append(" ");
    head.append(reason_phrase(response.status)).append("\r\n");
    const auto add = [&head](std::string_view name, std::string_view value) {
        head.append(name).append(": ").append(value).append("\r\n");
    };
    add("Date", current_date());
    response.for_each_header(add);
    const bool has_body =
        response.status >= 200 && response.status != 204 && response.status != 304;
    if (framing == Framing::length && has_body) {
        const Download* download = response.download();
        add("Content-Length", std::to_string(download ? download->size() : response.body().size()));
    }
    head.append("\r\n");
    return head;
}

} // namespace feedlog::http
