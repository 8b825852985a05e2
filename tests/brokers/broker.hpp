#pragma once

#include "support/process.hpp"
#include "support/scratch.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedlog::test {

/// A real broker on 127.0.0.1, with one stream and a client of its own.
class Broker {
public:
    virtual ~Broker() = default;

    /// The stream's URL for the bridge. `user_info` ends in `@`.
    virtual std::string url(const std::string& user_info = "") const = 0;

    /// Starts the server on the same port and data as before, and waits until it is ready.
    virtual void start(const std::vector<std::string>& more_flags = {}) = 0;
    const Process& process() const { return process_.value(); }
    virtual void kill() { process_.reset(); }

    /// The `data` of each event in the stream.
    virtual std::vector<std::string> payloads() = 0;

    /// Both return the position of what they add.
    virtual std::string add_event(const std::string& data) = 0;
    virtual std::string add_junk() = 0;

    virtual void keep_newest(std::size_t count) = 0;

    /// Makes the stream as it was when new.
    virtual void wipe() = 0;

    /// Flags for `start`.
    virtual std::vector<std::string> with_password(const std::string& password) const = 0;
    virtual std::vector<std::string> with_tls(const std::string& cert, const std::string& key,
                                              const std::string& client_ca) const = 0;

    std::uint16_t port() const { return port_; }

protected:
    Scratch folder_;
    std::uint16_t port_ = free_port();
    std::optional<Process> process_;
};

} // namespace feedlog::test
