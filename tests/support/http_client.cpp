#include "support/http_client.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <memory>
#include <stdexcept>
#include <system_error>

namespace feedlog::test {
namespace {

int connect_to(const std::string& authority) {
    const std::size_t colon = authority.rfind(':');
    const std::string host =
        authority.starts_with('[') ? authority.substr(1, colon - 2) : authority.substr(0, colon);
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), authority.substr(colon + 1).c_str(), &hints, &found) != 0) {
        throw std::runtime_error{authority + " is not an address and a port"};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address{found, freeaddrinfo};
    const int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || connect(descriptor, address->ai_addr, address->ai_addrlen) != 0) {
        const int cause = errno;
        close(descriptor);
        throw std::system_error{cause, std::generic_category(), "connect to " + authority};
    }
    const timeval patience{60, 0};
    const int on = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return descriptor;
}

} // namespace

std::string HttpResponse::header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(std::string_view url)
    : authority_{url.substr(url.find("//") + 2)}, socket_{connect_to(authority_)} {}

HttpClient::~HttpClient() {
    close(socket_);
}

HttpResponse HttpClient::request(std::string_view method, std::string_view target,
                                 std::string_view body, const HttpHeaders& headers) {
    send(method, target, body, headers);
    return receive(method != "HEAD");
}

HttpResponse HttpClient::get(std::string_view target, const HttpHeaders& headers) {
    return request("GET", target, {}, headers);
}

HttpResponse HttpClient::post(std::string_view target, std::string_view body,
                              const HttpHeaders& headers) {
    return request("POST", target, body, headers);
}

void HttpClient::send(std::string_view method, std::string_view target, std::string_view body,
                      const HttpHeaders& headers) const {
    std::string text = fmt::format("{} {} HTTP/1.1\r\n", method, target);
    if (std::ranges::none_of(headers, [](const auto& header) { return header.first == "Host"; })) {
        text += fmt::format("Host: {}\r\n", authority_);
    }
    for (const auto& [name, value] : headers) {
        text += fmt::format("{}: {}\r\n", name, value);
    }
    if (!body.empty()) {
        text += fmt::format("Content-Length: {}\r\n", body.size());
    }
    send_raw(text.append("\r\n").append(body));
}

void HttpClient::send_raw(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0) {
            throw std::system_error{errno, std::generic_category(), "send"};
        }
        bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
}

HttpResponse HttpClient::receive(bool with_body) {
    HttpResponse response;
    const std::string status_line = take_line();
    if (!status_line.starts_with("HTTP/1.1 ")) {
        throw std::runtime_error{"not a status line: " + status_line};
    }
    response.status = std::stoi(status_line.substr(9));
    for (std::string line = take_line(); !line.empty(); line = take_line()) {
        const std::size_t colon = line.find(": ");
        std::string name = line.substr(0, colon);
        std::ranges::transform(name, name.begin(),
                               [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
        response.headers[name] = line.substr(colon + 2);
    }
    if (with_body && response.headers.contains("content-length")) {
        response.body = take(std::stoul(response.header("content-length")));
    }
    return response;
}

std::string HttpClient::receive_through(std::string_view text) {
    while (received_.find(text) == std::string::npos) {
        if (!fill()) {
            throw std::runtime_error{"the server closed the connection"};
        }
    }
    return take(received_.find(text) + text.size());
}

std::string HttpClient::receive_until_closed() {
    while (fill()) {
    }
    return std::exchange(received_, {});
}

bool HttpClient::fill() {
    std::array<char, 65536> piece;
    // With a timeout on the socket, even the end of a child process can interrupt the call.
    const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_, piece.data(), piece.size(), 0));
    if (size < 0 && errno != ECONNRESET) {
        throw std::system_error{errno, std::generic_category(), "receive"};
    }
    received_.append(piece.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    return size > 0;
}

std::string HttpClient::take(std::size_t size) {
    while (received_.size() < size) {
        if (!fill()) {
            throw std::runtime_error{"the server closed the connection within a body"};
        }
    }
    std::string taken = received_.substr(0, size);
    received_.erase(0, size);
    return taken;
}

std::string HttpClient::take_line() {
    const std::string line = receive_through("\r\n");
    return line.substr(0, line.size() - 2);
}

} // namespace feedlog::test
