#pragma once

#include "server/loop.hpp"
#include "server/transport.hpp"

namespace feedlog::http {

/// Drives the socket of a client whose request became a stream. It buffers at most one turn's
/// output, and waits for a slow client unless response memory runs out. The loop owns it until it
/// closes, and all its methods run on that loop's thread.
class StreamConnection : public std::enable_shared_from_this<StreamConnection> {
public:
    StreamConnection(Loop& loop, Transport transport, std::unique_ptr<Stream> stream);

    /// `origin` is as for `add_cors_headers`. `early` is input that arrived right after the
    /// request.
    void start(const std::string& origin, std::string_view early);

    /// Throws if the stream is no longer authorised.
    void recheck(std::uint64_t revision);

    /// Has the stream send `problem`, and closes within `drain_timeout`.
    void end(const Response& problem);

    /// Handles timeouts and heartbeats. The loop calls it periodically.
    void tick(Instant now);

private:
    enum class State { idle, writing, draining, closed };

    template <class Step>
    void guard(Step step);

    void await_turn();
    void take_turn();
    void write();
    void finish();
    void await_input();
    void receive();
    void close();

    Loop& loop_;
    Transport transport_;
    std::unique_ptr<Stream> stream_; ///< Absent once it has ended.
    Quota::Share slot_;
    State state_ = State::writing;

    Stream::Next next_ = Stream::Next::more;
    bool turn_queued_ = false;
    bool awaiting_input_ = false;

    std::string output_;
    std::size_t written_ = 0;
    Instant progress_at_ = Instant::clock::now();
    Quota::Share output_memory_;

    Instant cutoff_ = Instant::max(); ///< When to close, once the stream is ending.
};

} // namespace feedlog::http
