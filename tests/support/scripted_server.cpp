#include "support/scripted_server.hpp"

#include "support/process.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <sstream>

namespace feedlog::test {
namespace {

/// One accepted connection, with or without TLS.
class Wire {
public:
    Wire(int socket, SSL_CTX* tls) : socket_{socket}, ssl_{tls ? SSL_new(tls) : nullptr, SSL_free} {
        if (ssl_) {
            SSL_set_fd(ssl_.get(), socket);
            SSL_set_accept_state(ssl_.get());
        }
    }

    std::optional<SeenRequest> receive() {
        std::size_t head_end = 0;
        while ((head_end = input_.find("\r\n\r\n")) == std::string::npos) {
            if (!fill()) {
                return std::nullopt;
            }
        }
        SeenRequest request = parse_head(input_.substr(0, head_end + 2));
        input_.erase(0, head_end + 4);
        const std::size_t size = std::stoul("0" + request.header("content-length"));
        while (input_.size() < size) {
            if (!fill()) {
                return std::nullopt;
            }
        }
        request.body = input_.substr(0, size);
        input_.erase(0, size);
        const char* const name =
            ssl_ ? SSL_get_servername(ssl_.get(), TLSEXT_NAMETYPE_host_name) : nullptr;
        request.server_name = name ? name : "";
        return request;
    }

    bool send(std::string_view bytes) const {
        const int size = static_cast<int>(bytes.size());
        return size == 0 || (ssl_ ? SSL_write(ssl_.get(), bytes.data(), size)
                                  : ::write(socket_, bytes.data(), bytes.size())) == size;
    }

private:
    static SeenRequest parse_head(const std::string& head) {
        SeenRequest request;
        std::istringstream lines{head};
        std::string line;
        std::getline(lines >> request.method >> request.target, line);
        for (std::string name; std::getline(lines, name, ':') && std::getline(lines, line);) {
            std::ranges::transform(name, name.begin(), [](char c) { return std::tolower(c); });
            request.headers[name] = line.substr(1, line.size() - 2);
        }
        return request;
    }

    bool fill() {
        std::array<char, 16384> buffer{};
        const ssize_t size = ssl_ ? SSL_read(ssl_.get(), buffer.data(), buffer.size())
                                  : ::read(socket_, buffer.data(), buffer.size());
        input_.append(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
        return size > 0;
    }

    int socket_;
    std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
    std::string input_;
};

std::shared_ptr<SSL_CTX> tls_with(const Certificate& certificate) {
    std::shared_ptr<SSL_CTX> tls{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
    if (SSL_CTX_use_certificate_chain_file(tls.get(), certificate.pem.c_str()) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls.get(), certificate.key.c_str(), SSL_FILETYPE_PEM) != 1) {
        throw std::runtime_error{"cannot load " + certificate.pem};
    }
    return tls;
}

} // namespace

std::string SeenRequest::header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
}

std::string SeenRequest::parameter(const std::string& name) const {
    std::istringstream query{target.substr(target.find('?') + 1)};
    for (std::string pair; std::getline(query, pair, '&');) {
        if (pair.starts_with(name + '=')) {
            return pair.substr(name.size() + 1);
        }
    }
    return "";
}

Reply reply(int status, std::string_view body, std::string_view headers) {
    return {fmt::format("HTTP/1.1 {} Scripted\r\n{}Content-Length: {}\r\n\r\n{}", status, headers,
                        body.size(), body)};
}

Certificate::Certificate(const std::string& stem, const std::string& names,
                         const Certificate* issuer)
    : pem{stem + ".pem"}, key{stem + ".key"} {
    std::vector<std::string> command{"openssl",
                                     "req",
                                     "-x509",
                                     "-newkey",
                                     "ec",
                                     "-pkeyopt",
                                     "ec_paramgen_curve:P-256",
                                     "-nodes",
                                     "-subj",
                                     issuer ? "/O=issued" : "/O=test",
                                     "-addext",
                                     "subjectAltName=" + names,
                                     "-out",
                                     pem,
                                     "-keyout",
                                     key};
    if (issuer != nullptr) {
        command.insert(command.end(), {"-CA", issuer->pem, "-CAkey", issuer->key});
    }
    const Outcome made = run(command);
    if (made.status != 0) {
        throw std::runtime_error{"openssl failed: " + made.err};
    }
}

ScriptedServer::ScriptedServer(Script script, const Certificate* certificate)
    : script_{std::move(script)}, tls_{certificate ? tls_with(*certificate) : nullptr},
      listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(listener_, generic, size) != 0 || ::listen(listener_, 64) != 0 ||
        ::getsockname(listener_, generic, &size) != 0) {
        throw std::system_error{errno, std::generic_category(), "listen"};
    }
    port_ = ntohs(address.sin_port);
    acceptor_ = std::thread{[this] { accept_all(); }};
}

ScriptedServer::ScriptedServer(const Reply& always)
    : ScriptedServer{[always](const SeenRequest&) { return always; }} {}

ScriptedServer::~ScriptedServer() {
    ::shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    ::close(listener_);
    for (auto& [socket, thread] : connections_) {
        ::shutdown(socket, SHUT_RDWR);
        thread.join();
        ::close(socket);
    }
}

std::string ScriptedServer::url(const std::string& path, const std::string& host) const {
    return fmt::format("{}://{}:{}{}", tls_ ? "https" : "http", host, port_, path);
}

std::vector<SeenRequest> ScriptedServer::seen() const {
    const std::scoped_lock lock{mutex_};
    return seen_;
}

void ScriptedServer::accept_all() {
    // The threads started here inherit this, so that writing to a client that left only fails.
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    for (int socket = 0; (socket = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
        const std::size_t number = connections_.size();
        connections_.emplace_back(socket, std::thread{[=, this] { serve(socket, number); }});
    }
}

void ScriptedServer::serve(int socket, std::size_t connection) {
    Wire wire{socket, tls_.get()};
    while (auto request = wire.receive()) {
        {
            const std::scoped_lock lock{mutex_};
            request->number = seen_.size();
            request->connection = connection;
            seen_.push_back(*request);
        }
        const Reply answer = script_(*request);
        if (!wire.send(answer.bytes) || answer.then_close) {
            break;
        }
    }
    ::shutdown(socket, SHUT_RDWR);
    ++closed_;
}

} // namespace feedlog::test
