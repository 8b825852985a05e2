#pragma once

#include "server/socket.hpp"
#include "server/tls.hpp"

#include <feedlog/units.hpp>

#include <optional>
#include <span>
#include <string_view>

namespace feedlog::http {

/// Closing a socket with unread input resets it, and the client may then never see what we sent. So
/// input is read and dropped for this long first.
inline constexpr Duration drain_timeout = std::chrono::seconds{2};

/// Non-blocking I/O with one client, in plain text or through TLS. Its thread must have SIGPIPE
/// blocked, since OpenSSL does not write with MSG_NOSIGNAL.
class Transport {
public:
    explicit Transport(Socket socket) : socket_{std::move(socket)} {}

    /// With a certificate, the first reads and writes do the TLS handshake. Returns false on
    /// failure.
    bool open(const Certificate* certificate);

    /// What has arrived, which may be nothing yet. Absent once the client has left. `buffer` must
    /// hold 16 KiB, so that no part of a TLS record stays behind where a wait would miss it.
    std::optional<std::string_view> read(std::span<char> buffer);

    /// Whether `read` failed because the client sent plain HTTP to a TLS port. Writes are then in
    /// plain text, so that it can get an error response.
    bool got_plaintext() const noexcept { return got_plaintext_; }

    /// Returns how many bytes of the two parts were written, or nothing if the client has left. The
    /// caller must pass the rest again unchanged.
    std::optional<std::size_t> write(std::string_view first, std::string_view second = {});

    /// These call `ready` when `read` or `write` is worth another try, or the socket closes.
    template <class Ready>
    void await_input(Ready ready) {
        socket_.async_wait(read_awaits_, std::move(ready));
    }
    template <class Ready>
    void await_output(Ready ready) {
        socket_.async_wait(write_awaits_, std::move(ready));
    }

    /// Limits the unsent data in the kernel's buffer, which could otherwise grow to megabytes.
    void limit_unsent_bytes();

    bool has_input() const;
    bool has_tls() const noexcept { return tls_ != nullptr; }

    /// Tells the client that nothing follows. Reads are only good for draining from then on.
    /// Returns false if the client has left.
    bool end_output();

    void close();

private:
    std::optional<std::size_t> tls_stalled(Socket::wait_type& awaits);
    std::optional<std::size_t> write_records(std::string_view first, std::string_view second);
    void end_tls();

    Socket socket_;
    TlsSession tls_;
    Socket::wait_type read_awaits_ = Socket::wait_read;
    Socket::wait_type write_awaits_ = Socket::wait_write;
    bool tls_failed_ = false;
    bool got_plaintext_ = false;
};

} // namespace feedlog::http
