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

/// When a wait on the network ends: it throws `unavailable` at the time, and `cancelled` on a stop.
struct WaitLimit {
    std::chrono::steady_clock::time_point until;
    std::stop_token stop;
};

/// The authorities that a server's certificate must come from.
class Trust;

/// Those in a PEM file, or the system's if the path is empty. Throws `invalid_argument`.
std::shared_ptr<Trust> load_trust(const std::filesystem::path& ca_cert);

/// Gives a client the certificate and key, in PEM files, to show. Throws `invalid_argument`.
void add_identity(Trust& trust, const std::filesystem::path& cert,
                  const std::filesystem::path& key);

struct Peer {
    std::string host; ///< A name or an address, with no brackets.
    std::uint16_t port = 0;
    std::shared_ptr<Trust> trust; ///< Set for TLS.
};

/// One connection with blocking calls, for one thread at a time. A failure throws `unavailable`.
class Channel {
public:
    /// Connects. A certificate that does not hold for the peer throws `denied`.
    Channel(const Peer& peer, const WaitLimit& wait_limit);
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel();

    void write(std::string_view head, std::string_view body, const WaitLimit& wait_limit);

    /// Fills the start of `buffer`, and returns how many bytes: 0 once the peer has closed.
    std::size_t read(std::span<char> buffer, const WaitLimit& wait_limit);

    /// Whether the peer has neither closed nor sent anything unasked.
    bool is_quiet() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace feedlog::http
