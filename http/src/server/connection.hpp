#pragma once

#include "internal/compression.hpp"
#include "message/request_parser.hpp"
#include "server/loop.hpp"
#include "server/transport.hpp"

namespace feedlog::http {

/// The state machine of one client's socket: it reads a request, dispatches it, writes the
/// response, and repeats. A stream moves the socket to a `StreamConnection`. The loop owns the
/// connection until it closes, and its methods run on that loop's thread. The one exception is that
/// while the state is `working`, a pool decompresses its request, or prepares its response and
/// starts to write it.
class Connection : public std::enable_shared_from_this<Connection> {
public:
    Connection(Loop& loop, Socket socket);

    void start();

    /// Ends the connection once the request under way, if any, has its response.
    void stop();

private:
    enum class State {
        reading,
        working, ///< It cannot close in this state, so other threads may keep `this`.
        waiting,
        writing,
        draining,
        closed,
    };
    using Stage = RequestParser::Stage;

    const ServerOptions& options() const { return loop_.resources().service.options; }

    void await_input();
    void take_input();
    void receive();
    void parse(std::string_view fresh);
    void await_rest(Stage before);

    void handle(Request request);
    void decompress(Request request);
    void route(Request request);
    void defer(Deferred deferred);
    void start_stream(std::unique_ptr<Stream> stream);
    void begin_wait(std::unique_ptr<Wait> wait);
    void await_turn();
    void attempt();
    void run_commit(std::function<void()> pending_commit);
    void end_wait();

    void refuse(Response response);
    void respond(Response response);
    void prepare(Response response);
    void write();
    void await_output();
    void write_next_part();
    void finish_write();
    void finish();
    void close();

    void set_timeout(Duration timeout);
    void set_deadline(Instant deadline);
    void expire();

    Loop& loop_;
    Transport transport_;
    Quota::Share slot_;
    State state_ = State::reading;

    RequestParser parser_;
    std::string unparsed_;
    Quota::Share body_memory_;
    bool awaiting_input_ = false;
    bool stopped_before_head_ = false; ///< Such a request gets 503.

    std::unique_ptr<Wait> wait_;
    Instant wait_ends_;
    Watch watch_;
    bool turn_due_ = false; ///< An attempt is already queued on the loop.
    bool had_turn_ = false; ///< Since input last arrived.

    std::string origin_;           ///< The current request's `Origin`, if CORS allows it.
    std::optional<Coding> coding_; ///< The one that the current request accepts.
    std::string head_;
    Response response_;
    Quota::Share response_memory_;
    std::size_t written_ = 0;
    bool head_only_ = false;
    bool http_1_0_ = false;
    bool keep_alive_ = true;
    bool input_unread_ = false;

    Timer timer_;
    Instant deadline_ = Instant::max();
    Instant timer_due_ = Instant::max();
};

} // namespace feedlog::http
