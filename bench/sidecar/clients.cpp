#include "sidecar/clients.hpp"

#include "harness/round.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace feedlog::bench {
namespace {

template <class Result>
Result checked(Result result, const char* call) {
    if (result < 0) {
        throw std::system_error{errno, std::generic_category(), call};
    }
    return result;
}

} // namespace

Clients::Clients(const Server& server, std::size_t count)
    : epoll_{checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")} {
    const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}, {}};
    const int on = 1;
    // Closing with a reset leaves no port waiting, and thousands are used in each round.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    for (std::size_t client = 0; client < count; ++client) {
        const int socket = checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
        clients_.push_back({socket, server.kind().dialect()});
        ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        checked(::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address),
                "connect");
        epoll_event interest{.events = EPOLLIN, .data = {.u64 = client}};
        checked(::epoll_ctl(epoll_, EPOLL_CTL_ADD, socket, &interest), "epoll_ctl");
    }
}

Clients::~Clients() {
    for (const Client& client : clients_) {
        ::close(client.socket);
    }
    ::close(epoll_);
}

void Clients::append(std::size_t client, Events events) {
    send(client, clients_[client].dialect->append(events));
}

void Clients::read(std::size_t client, std::string_view after, bool wait) {
    send(client, clients_[client].dialect->read(after, wait));
}

void Clients::send(std::size_t client, const std::string& request) {
    ++open_requests_;
    for (std::string_view rest = request; !rest.empty();) {
        rest.remove_prefix(static_cast<std::size_t>(checked(
            ::send(clients_[client].socket, rest.data(), rest.size(), MSG_NOSIGNAL), "send")));
    }
}

bool Clients::poll(Seconds most, const Handler& handle) {
    const auto nanoseconds = static_cast<long>(std::max(most.count(), 0.0) * 1e9);
    const timespec timeout{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    std::array<epoll_event, 64> ready{};
    const int count =
        checked(::epoll_pwait2(epoll_, ready.data(), ready.size(), &timeout, nullptr), "epoll");
    for (const epoll_event& event : std::span{ready}.first(static_cast<std::size_t>(count))) {
        receive(event.data.u64, handle);
    }
    return count > 0;
}

void Clients::receive(std::size_t client, const Handler& handle) {
    auto& [socket, dialect, buffer, received] = clients_[client];
    buffer.resize(std::max({buffer.size(), 2 * received, std::size_t{4096}}));
    const auto count =
        checked(::recv(socket, buffer.data() + received, buffer.size() - received, 0), "recv");
    expect(count > 0, "the server left");
    received += static_cast<std::size_t>(count);
    if (const auto reply = dialect->parse({buffer.data(), received})) {
        received = 0;
        --open_requests_;
        handle(client, *reply);
    }
}

void Clients::finish(const Handler& handle) {
    while (open_requests_ > 0) {
        if (!poll(std::chrono::minutes{3}, handle)) {
            expect(false, "the server does not answer");
        }
    }
}

} // namespace feedlog::bench
