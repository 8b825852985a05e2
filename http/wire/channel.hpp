#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

namespace feedlog::http {

/// Bounds a blocking call, which throws `unavailable` at `until` and `cancelled` on a stop.
struct WaitLimit {
    std::chrono::steady_clock::time_point until;
    std::stop_token stop;
};

/// A TLS client context: the certificate authorities to trust, and any client certificate.
class Trust;

/// Trusts the authorities in a PEM file, or the system's if the path is empty. Throws
/// `invalid_argument`.
std::shared_ptr<Trust> load_trust(const std::filesystem::path& ca_cert);

/// Adds a client certificate and its key, both PEM files. Throws `invalid_argument`.
void add_identity(Trust& trust, const std::filesystem::path& cert,
                  const std::filesystem::path& key);

struct Peer {
    std::string host; ///< A name or an address, with no brackets.
    std::uint16_t port = 0;
    std::shared_ptr<Trust> trust; ///< Set for TLS.
};

/// An outgoing TCP or TLS connection with blocking calls. One thread may use it at a time. A
/// failure throws `unavailable`.
class Channel {
public:
    /// Connects. Throws `denied` if the peer's certificate cannot be verified.
    Channel(const Peer& peer, const WaitLimit& wait_limit);
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel();

    void write(std::string_view head, std::string_view body, const WaitLimit& wait_limit);

    /// Fills the start of `buffer`, and returns how many bytes: 0 once the peer has closed.
    std::size_t read(std::span<char> buffer, const WaitLimit& wait_limit);

    /// Whether an idle connection can be reused: it is open, and has no input waiting.
    bool is_quiet() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace feedlog::http
