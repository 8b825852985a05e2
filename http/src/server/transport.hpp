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

/// The bytes to and from one client, in the clear or through TLS. No call blocks. Its thread must
/// have SIGPIPE blocked, since OpenSSL does not ask the system to hold it back.
class Transport {
public:
    explicit Transport(Socket socket) : socket_{std::move(socket)} {}

    /// With a certificate, the first reads and writes shake hands. Returns false on a failure.
    bool open(const Certificate* certificate);

    /// What has arrived, which may be nothing yet. Absent once the client has left. `buffer` must
    /// hold 16 KiB, so that no part of a TLS record stays behind where a wait would miss it.
    std::optional<std::string_view> read(std::span<char> buffer);

    /// Whether `read` gave up as the client spoke HTTP where TLS was due. It can be told so in the
    /// clear.
    bool got_plaintext() const noexcept { return got_plaintext_; }

    /// How much of the two parts was taken. Absent once the client has left. What was not taken
    /// must be offered again as it is.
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

    /// Has the system hold little that is not yet sent, where it would take megabytes.
    void limit_unsent_bytes();

    bool has_input() const;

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
