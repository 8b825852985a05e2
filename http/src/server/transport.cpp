#include "server/transport.hpp"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

namespace feedlog::http {
namespace {

using boost::system::error_code;

/// Ignores failure: a Unix socket rejects TCP options, and does not need them.
void set_tcp_option(Socket& socket, int name, int value) {
    ::setsockopt(socket.native_handle(), IPPROTO_TCP, name, &value, sizeof value);
}

std::optional<std::size_t> unless_failed(std::size_t bytes, const error_code& error) {
    return error && error != asio::error::would_block ? std::nullopt : std::optional{bytes};
}

} // namespace

bool Transport::open(const Certificate* certificate) {
    set_tcp_option(socket_, TCP_NODELAY, 1);
    if (certificate != nullptr) {
        tls_ = certificate->accept(socket_.native_handle());
    }
    error_code error;
    return !socket_.non_blocking(true, error) && (certificate == nullptr || tls_);
}

std::optional<std::string_view> Transport::read(std::span<char> buffer) {
    std::optional<std::size_t> bytes = 0;
    if (tls_) {
        ERR_clear_error();
        read_awaits_ = Socket::wait_read;
        if (SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &*bytes) != 1) {
            bytes = tls_stalled(read_awaits_);
        }
    } else {
        error_code error;
        const std::size_t got =
            socket_.read_some(asio::buffer(buffer.data(), buffer.size()), error);
        bytes = unless_failed(got, error);
    }
    if (!bytes) {
        return std::nullopt;
    }
    return std::string_view{buffer.data(), *bytes};
}

std::optional<std::size_t> Transport::write(std::string_view first, std::string_view second) {
    if (tls_) {
        return write_records(first, second);
    }
    error_code error;
    const std::size_t taken =
        socket_.write_some(std::array{asio::buffer(first), asio::buffer(second)}, error);
    return unless_failed(taken, error);
}

/// A head shares its record with the start of the body, so that a small response is one packet.
std::optional<std::size_t> Transport::write_records(std::string_view first,
                                                    std::string_view second) {
    constexpr std::size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;
    write_awaits_ = Socket::wait_write;
    std::size_t taken = 0;
    while (taken < first.size() + second.size()) {
        const bool in_first = taken < first.size();
        std::string_view record =
            in_first ? first.substr(taken, record_bytes) : second.substr(taken - first.size());
        std::string joined;
        if (in_first && record.size() < record_bytes && !second.empty()) {
            record = joined.append(record).append(second.substr(0, record_bytes - record.size()));
        }
        std::size_t written = 0;
        ERR_clear_error();
        if (SSL_write_ex(tls_.get(), record.data(), record.size(), &written) != 1) {
            return tls_stalled(write_awaits_) ? std::optional{taken} : std::nullopt;
        }
        taken += written;
    }
    return taken;
}

/// During the handshake, a read may have to wait for writability, and a write for input.
std::optional<std::size_t> Transport::tls_stalled(Socket::wait_type& awaits) {
    const int error = SSL_get_error(tls_.get(), 0);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
        awaits = error == SSL_ERROR_WANT_READ ? Socket::wait_read : Socket::wait_write;
        return 0;
    }
    got_plaintext_ =
        error == SSL_ERROR_SSL && ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST;
    tls_failed_ = error != SSL_ERROR_ZERO_RETURN;
    ERR_clear_error();
    if (got_plaintext_) {
        end_tls();
    }
    return std::nullopt;
}

void Transport::limit_unsent_bytes() {
    set_tcp_option(socket_, TCP_NOTSENT_LOWAT, 128 << 10);
}

bool Transport::has_input() const {
    error_code ignored;
    return socket_.available(ignored) > 0;
}

void Transport::end_tls() {
    if (tls_ && !tls_failed_ && SSL_is_init_finished(tls_.get()) == 1) {
        SSL_shutdown(tls_.get());
        ERR_clear_error();
    }
    tls_.reset();
    read_awaits_ = Socket::wait_read;
    write_awaits_ = Socket::wait_write;
}

bool Transport::end_output() {
    end_tls();
    error_code error;
    return !socket_.shutdown(Socket::shutdown_send, error);
}

void Transport::close() {
    end_tls();
    error_code ignored;
    std::ignore = socket_.close(ignored);
}

} // namespace feedlog::http
