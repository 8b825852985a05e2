#include "wire/channel.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <fcntl.h>
#include <poll.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

namespace feedlog::http {

namespace asio = boost::asio;

class Trust {
public:
    asio::ssl::context context{asio::ssl::context::tls_client};
};

namespace {

using asio::ip::tcp;
using boost::system::error_code;

Error wait_error(const WaitLimit& wait_limit, const std::string& activity) {
    if (wait_limit.stop.stop_requested()) {
        return {ErrorCode::cancelled, "stopped while " + activity};
    }
    return {ErrorCode::unavailable, "timed out while " + activity};
}

bool is_address(const std::string& host) {
    error_code error;
    asio::ip::make_address(host, error);
    return !error;
}

/// The system's resolver cannot be interrupted, so it runs on a detached thread.
std::vector<tcp::endpoint> resolve(const Peer& peer, const WaitLimit& wait_limit) {
    if (is_address(peer.host)) {
        return {{asio::ip::make_address(peer.host), peer.port}};
    }
    struct Lookup {
        std::mutex mutex;
        std::condition_variable_any finished;
        std::optional<tcp::resolver::results_type> found;
        error_code error;
        asio::io_context loop;
        tcp::resolver resolver{loop};
    };
    const auto lookup = std::make_shared<Lookup>();
    std::thread{[lookup, host = peer.host, port = std::to_string(peer.port)] {
        auto found =
            lookup->resolver.resolve(host, port, tcp::resolver::numeric_service, lookup->error);
        const std::scoped_lock lock{lookup->mutex};
        lookup->found = std::move(found);
        lookup->finished.notify_one();
    }}.detach();

    std::unique_lock lock{lookup->mutex};
    if (!lookup->finished.wait_until(lock, wait_limit.stop, wait_limit.until,
                                     [&] { return lookup->found.has_value(); })) {
        throw wait_error(wait_limit, "looking up the host");
    }
    if (lookup->error) {
        throw Error{ErrorCode::unavailable, "cannot look up the host: " + lookup->error.message()};
    }
    return {lookup->found->begin(), lookup->found->end()};
}

} // namespace

std::shared_ptr<Trust> load_trust(const std::filesystem::path& ca_cert) {
    auto trust = std::make_shared<Trust>();
    SSL_CTX_set_min_proto_version(trust->context.native_handle(), TLS1_2_VERSION);
    trust->context.set_verify_mode(asio::ssl::verify_peer);
    error_code error;
    if (ca_cert.empty()) {
        trust->context.set_default_verify_paths();
    } else if (trust->context.load_verify_file(ca_cert, error)) {
        throw Error{ErrorCode::invalid_argument, "cannot read PEM certificates from " +
                                                     quote(ca_cert.string()) + ": " +
                                                     error.message()};
    }
    return trust;
}

void add_identity(Trust& trust, const std::filesystem::path& cert,
                  const std::filesystem::path& key) {
    error_code error;
    if (trust.context.use_certificate_chain_file(cert, error) ||
        trust.context.use_private_key_file(key, asio::ssl::context::pem, error)) {
        throw Error{ErrorCode::invalid_argument,
                    "cannot use " + quote(cert.string()) + " and " + quote(key.string()) +
                        " as a certificate and its key: " + error.message()};
    }
}

class Channel::State {
public:
    void connect(const Peer& peer, const WaitLimit& wait_limit) {
        error_code error;
        for (const tcp::endpoint& endpoint : resolve(peer, wait_limit)) {
            socket_ = tcp::socket{loop_};
            error = await(wait_limit, "connecting",
                          [&](Done done) { socket_.async_connect(endpoint, done); });
            if (!error) {
                ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
                socket_.set_option(tcp::no_delay{true});
                return;
            }
        }
        throw Error{ErrorCode::unavailable, "cannot connect: " + error.message()};
    }

    void secure(const Peer& peer, const WaitLimit& wait_limit) {
        SSL* const ssl = tls_.emplace(socket_, peer.trust->context).native_handle();
        // `SSL_set1_host` also accepts an IP address, but the name sent for SNI must not be one.
        if (SSL_set1_host(ssl, peer.host.c_str()) != 1 ||
            (!is_address(peer.host) && SSL_set_tlsext_host_name(ssl, peer.host.c_str()) != 1)) {
            throw Error{ErrorCode::invalid_argument, "TLS cannot check a host of this name"};
        }
        const error_code error = await(wait_limit, "starting TLS", [&](Done done) {
            tls_->async_handshake(asio::ssl::stream_base::client, done);
        });
        if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
            throw Error{ErrorCode::denied, std::string{"the server's certificate is refused: "} +
                                               X509_verify_cert_error_string(verdict)};
        }
        if (error.category() == asio::error::get_ssl_category()) {
            throw Error{ErrorCode::bad_response,
                        "cannot start TLS, so check that the server speaks it: " + error.message()};
        }
        if (error) {
            throw Error{ErrorCode::unavailable, "cannot start TLS: " + error.message()};
        }
    }

    void write(const std::array<asio::const_buffer, 2>& parts, const WaitLimit& wait_limit) {
        const error_code error = await(wait_limit, "sending", [&](Done done) {
            tls_ ? asio::async_write(*tls_, parts, done) : asio::async_write(socket_, parts, done);
        });
        if (error) {
            throw Error{ErrorCode::unavailable, "cannot send: " + error.message()};
        }
    }

    std::size_t read(asio::mutable_buffer buffer, const WaitLimit& wait_limit) {
        const error_code error = await(wait_limit, "waiting for the answer", [&](Done done) {
            tls_ ? tls_->async_read_some(buffer, done) : socket_.async_read_some(buffer, done);
        });
        // Many servers close without a TLS shutdown. HTTP's framing still detects truncation.
        if (error && error != asio::error::eof && error != asio::ssl::error::stream_truncated) {
            throw Error{ErrorCode::unavailable, "cannot receive: " + error.message()};
        }
        return bytes_;
    }

    bool is_quiet() {
        pollfd input{.fd = socket_.native_handle(), .events = POLLIN, .revents = 0};
        return socket_.is_open() && ::poll(&input, 1, 0) == 0;
    }

private:
    /// All operations share one handler type, which limits Asio's template instantiations.
    struct Done {
        State* state;

        void operator()(error_code error, std::size_t bytes = 0) const {
            state->outcome_ = error;
            state->bytes_ = bytes;
        }
    };

    template <class Start>
    error_code await(const WaitLimit& wait_limit, const char* activity, const Start& start) {
        // Check first, or a peer that sends without pause could outlast the deadline.
        if (wait_limit.stop.stop_requested() ||
            std::chrono::steady_clock::now() >= wait_limit.until) {
            throw wait_error(wait_limit, activity);
        }
        outcome_.reset();
        loop_.restart();
        start(Done{this});
        {
            const std::stop_callback interrupt{wait_limit.stop, [this] { loop_.stop(); }};
            loop_.run_until(wait_limit.until);
        }
        if (!outcome_) {
            socket_.close();
            loop_.restart();
            loop_.run();
            // An operation that completed before the close counts as a success, since a request
            // that was fully sent may take effect.
            if (*outcome_) {
                throw wait_error(wait_limit, activity);
            }
        }
        return *outcome_;
    }

    asio::io_context loop_;
    tcp::socket socket_{loop_};
    std::optional<asio::ssl::stream<tcp::socket&>> tls_;
    std::optional<error_code> outcome_;
    std::size_t bytes_ = 0;
};

Channel::Channel(const Peer& peer, const WaitLimit& wait_limit) try
    : state_{std::make_unique<State>()} {
    state_->connect(peer, wait_limit);
    if (peer.trust) {
        state_->secure(peer, wait_limit);
    }
} catch (const boost::system::system_error& failure) {
    throw Error{ErrorCode::unavailable, "cannot connect: " + failure.code().message()};
}

Channel::~Channel() = default;

void Channel::write(std::string_view head, std::string_view body, const WaitLimit& wait_limit) {
    state_->write({asio::buffer(head), asio::buffer(body)}, wait_limit);
}

std::size_t Channel::read(std::span<char> buffer, const WaitLimit& wait_limit) {
    return state_->read({buffer.data(), buffer.size()}, wait_limit);
}

bool Channel::is_quiet() const {
    return state_->is_quiet();
}

} // namespace feedlog::http
