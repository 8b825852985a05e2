#pragma once

#include "support/process.hpp"
#include "support/scratch.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedlog::test {

/// A broker on 127.0.0.1, with one stream and a client of its own.
class Broker {
public:
    using Words = std::vector<std::string>;

    virtual ~Broker() = default;

    /// The stream's URL for the bridge, and the flags that go with it. `user_info` ends in `@`.
    virtual std::string url(const std::string& user_info = "") const = 0;
    virtual Words flags() const { return {}; }

    /// Whether the bridge can ask it what it has got. If not, a kill may repeat events.
    virtual bool knows_position() const { return true; }

    /// Whether messages stay in it once the bridge has read them.
    virtual bool keeps_messages() const { return true; }

    /// Starts the server on the same port and data as before, and waits until it is ready.
    virtual void start(const Words& more_flags = {}) = 0;
    const Process& process() const { return process_.value(); }
    virtual void kill() { process_.reset(); }

    /// The `data` of each event in the stream.
    virtual Words payloads() = 0;

    /// Both return what the bridge calls the message.
    virtual std::string add_event(const std::string& data) = 0;
    virtual std::string add_junk() = 0;

    /// Does what a user does to get past the junk, which is next to be read. Returns flags for the
    /// bridge.
    virtual Words pass_over(const std::string& junk) { return {"--after", junk}; }

    /// A full broker refuses every message. It must hold one already.
    virtual void set_full(bool is_full) = 0;

    /// Has it refuse the next message that is larger than 1 MiB.
    virtual void limit_size() = 0;

    /// Both may restart it. The password is that of the user `default`.
    virtual void require_password(const std::string& password) = 0;
    virtual void require_tls(const std::string& cert, const std::string& key,
                             const std::string& client_ca) = 0;

    std::uint16_t port() const { return port_; }

protected:
    static std::string event_with(const std::string& data) {
        return R"({"specversion":"1.0","id":"x","source":"/s","type":"t","data":)" + data + '}';
    }

    Scratch folder_;
    std::uint16_t port_ = free_port();
    std::optional<Process> process_;
};

/// A broker that knows the position, and whose history a test can change.
class HistoryBroker : public Broker {
public:
    virtual void keep_newest(std::size_t count) = 0;

    /// Makes the stream as it was when new.
    virtual void wipe() = 0;
};

/// The JSON text of an event's `data`.
std::string data_in(std::string_view event);

} // namespace feedlog::test
