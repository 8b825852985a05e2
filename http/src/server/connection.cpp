#include "server/connection.hpp"

#include "access/cross_origin.hpp"
#include "message/content_coding.hpp"
#include "message/problem.hpp"
#include "server/stream_connection.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::http {
namespace {

using boost::system::error_code;

bool expects_continue(const Request& request) {
    return !request.http_1_0 && std::ranges::any_of(request.headers, [](const auto& header) {
        return header.name == "expect" && lower_case(header.value) == "100-continue";
    });
}

Response too_many_bodies() {
    return problem(503, "overloaded", "the server holds too many request bodies");
}

/// Compressing this much takes under a millisecond, which other connections can wait for.
constexpr std::size_t max_inline_compression_bytes = std::size_t{64} << 10;

} // namespace

Connection::Connection(Loop& loop, Socket socket)
    : loop_{loop}, transport_{std::move(socket)}, slot_{loop.resources().connections},
      parser_{options().max_request_bytes}, body_memory_{loop.resources().body_memory},
      response_memory_{loop.resources().service.response_memory}, timer_{loop.executor()} {}

void Connection::start() {
    if (!transport_.open(loop_.resources().certificate.get())) {
        close();
    } else if (!slot_.grow_to(1)) {
        refuse(problem(503, "overloaded",
                       fmt::format("the server is at its limit of {} connections",
                                   options().max_connections)));
    } else {
        set_timeout(options().header_timeout);
        await_input();
    }
}

void Connection::stop() {
    stopped_before_head_ = parser_.stage() < Stage::body;
    if (state_ == State::waiting) {
        attempt();
    } else if (state_ != State::working) {
        set_deadline(deadline_);
    }
    if (state_ == State::reading) {
        receive();
    }
    if (state_ == State::reading && parser_.stage() == Stage::idle) {
        close();
    }
}

void Connection::await_input() {
    if (std::exchange(awaiting_input_, true)) {
        return;
    }
    transport_.await_input([this, self = shared_from_this()](error_code) {
        // A reader's next poll waits until the others that were woken with it have been served.
        if (std::exchange(had_turn_, false) && state_ == State::reading && loop_.has_turns()) {
            loop_.post_turn([weak = weak_from_this()] {
                if (const auto connection = weak.lock()) {
                    connection->take_input();
                }
            });
        } else {
            take_input();
        }
    });
}

void Connection::take_input() {
    awaiting_input_ = false;
    if (state_ == State::reading || state_ == State::waiting || state_ == State::draining) {
        receive();
    }
}

void Connection::receive() {
    const std::span<char> buffer = loop_.buffer();
    // A waiting poll reads only to notice a disconnect. It buffers pipelined requests, up to one
    // buffer's worth.
    if (state_ == State::waiting && unparsed_.size() >= buffer.size()) {
        return;
    }
    const std::optional<std::string_view> fresh = transport_.read(buffer);
    if (!fresh && state_ == State::reading && transport_.got_plaintext()) {
        refuse(problem(400, "tls_required", "this port speaks TLS; use https://"));
    } else if (!fresh) {
        close();
    } else if (!fresh->empty() && state_ == State::reading) {
        parse(*fresh);
    } else {
        if (state_ == State::waiting) {
            unparsed_ += *fresh;
        }
        await_input();
    }
}

void Connection::parse(std::string_view fresh) {
    const Stage before = parser_.stage();
    const std::string_view input = unparsed_.empty() ? fresh : unparsed_.append(fresh);
    try {
        std::string{input.substr(parser_.put(input))}.swap(unparsed_);
    } catch (const std::exception&) {
        refuse(problem(std::current_exception()));
        return;
    }
    const bool body_is_next = parser_.stage() == Stage::body && before != Stage::body;
    if (stopped_before_head_ && parser_.stage() >= Stage::body) {
        refuse(stopping_problem());
    } else if (auto refusal = body_is_next
                                  ? reject_early(loop_.resources().service, parser_.request())
                                  : std::nullopt) {
        refuse(std::move(*refusal));
    } else if (!body_memory_.grow_to(parser_.request().body.size())) {
        refuse(too_many_bodies());
    } else if (parser_.stage() == Stage::done) {
        handle(parser_.take());
    } else {
        await_rest(before);
    }
}

void Connection::await_rest(Stage before) {
    const Stage stage = parser_.stage();
    if (stage == Stage::body && before != stage && expects_continue(parser_.request())) {
        head_ = "HTTP/1.1 100 Continue\r\n\r\n";
        write();
        return;
    }
    if (stage == Stage::body) {
        set_timeout(options().transfer_timeout);
    } else if (stage == Stage::head && before != stage) {
        set_timeout(options().header_timeout);
    }
    await_input();
}

void Connection::handle(Request request) {
    head_only_ = request.method == "HEAD";
    http_1_0_ = request.http_1_0;
    keep_alive_ = request.keep_alive;
    origin_ = listed_origin(request, options());
    coding_ = accepted_coding(request);
    if (!request.body.empty() &&
        std::ranges::count(request.headers, "content-encoding", &Request::Header::name) > 0) {
        decompress(std::move(request));
    } else {
        route(std::move(request));
    }
}

/// Only a request that is authorised gets this work, and it runs off the loop.
void Connection::decompress(Request request) {
    if (auto refusal = reject_early(loop_.resources().service, request)) {
        respond(std::move(*refusal));
        return;
    }
    state_ = State::working;
    asio::post(
        loop_.resources().workers(Pool::compute), [this, request = std::move(request)]() mutable {
            std::optional<Response> refusal;
            try {
                if (const auto coding = coding_of_body(request)) {
                    decompress_body(request, *coding, options().max_request_bytes);
                }
                if (!body_memory_.grow_to(request.body.size())) {
                    refusal = too_many_bodies();
                }
            } catch (const std::exception&) {
                refusal = problem(std::current_exception());
            }
            loop_.post([this, refusal, whole = refusal ? Request{} : std::move(request)]() mutable {
                const auto self = shared_from_this();
                refusal ? respond(std::move(*refusal)) : route(std::move(whole));
            });
        });
}

void Connection::route(Request request) {
    Outcome outcome = dispatch(loop_.resources().service, std::move(request));
    if (auto* response = std::get_if<Response>(&outcome)) {
        respond(std::move(*response));
    } else if (auto* deferred = std::get_if<Deferred>(&outcome)) {
        defer(std::move(*deferred));
    } else if (auto* stream = std::get_if<std::unique_ptr<Stream>>(&outcome)) {
        start_stream(std::move(*stream));
    } else {
        begin_wait(std::get<std::unique_ptr<Wait>>(std::move(outcome)));
    }
}

void Connection::defer(Deferred deferred) {
    state_ = State::working;
    const auto hand_back = [this](Response response) {
        prepare(std::move(response));
        // Writing from here spares the client the time that the loop takes to wake. OpenSSL is left
        // to the loop, which blocks SIGPIPE. The loop also meets any failure again.
        if (!transport_.has_tls()) {
            written_ = transport_.write(head_, response_.body()).value_or(0);
        }
        loop_.post([this] { shared_from_this()->write(); });
    };
    if (deferred.pool != Pool::socket) {
        asio::thread_pool& workers = loop_.resources().workers(deferred.pool);
        asio::post(workers,
                   [deferred = std::move(deferred), hand_back] { run(deferred, hand_back); });
    } else {
        run(deferred, hand_back);
    }
}

void Connection::start_stream(std::unique_ptr<Stream> stream) {
    const auto successor =
        std::make_shared<StreamConnection>(loop_, std::move(transport_), std::move(stream));
    loop_.adopt(successor);
    close();
    successor->start(origin_, unparsed_);
}

void Connection::begin_wait(std::unique_ptr<Wait> wait) {
    state_ = State::waiting;
    wait_ = std::move(wait);
    body_memory_.release();
    wait_ends_ = Instant::clock::now() + wait_->timeout();
    set_deadline(wait_ends_);
    await_input();
    attempt();
}

/// Work that is unfinished goes on after every other connection has had its turn.
void Connection::await_turn() {
    const auto queue = [this] {
        loop_.post_turn([weak = weak_from_this()] {
            if (const auto self = weak.lock()) {
                self->turn_due_ = false;
                self->had_turn_ = true;
                if (self->state_ == State::waiting) {
                    self->attempt();
                }
            }
        });
    };
    if (!wait_->unfinished()) {
        // Cutting it to the timeout keeps a distant time from overflowing the clock.
        const Duration due_in =
            std::min(wait_->due_in().value_or(Duration::max()), wait_->timeout());
        set_deadline(std::min(wait_ends_, Instant::clock::now() + due_in));
        watch_ = wait_->watch(queue);
        return;
    }
    watch_.reset();
    if (!std::exchange(turn_due_, true)) {
        queue();
    }
}

void Connection::attempt() {
    std::optional<Response> response;
    try {
        response = wait_->attempt(loop_.stopping() || Instant::clock::now() >= wait_ends_);
        if (!response && !loop_.stopping()) {
            if (auto pending_commit = wait_->pending_commit()) {
                run_commit(std::move(pending_commit));
            } else {
                await_turn();
            }
            return;
        }
    } catch (const std::exception&) {
        response = problem(std::current_exception());
    }
    end_wait();
    respond(response ? std::move(*response) : stopping_problem());
}

void Connection::run_commit(std::function<void()> pending_commit) {
    state_ = State::working;
    watch_.reset();
    asio::post(loop_.resources().workers(Pool::commit),
               [this, pending_commit = std::move(pending_commit)] {
                   pending_commit();
                   loop_.post([this] {
                       const auto self = shared_from_this();
                       state_ = State::waiting;
                       // Notice a client that disconnected during the commit. Skip that for a
                       // request with no wait, whose client may have half-closed and still be
                       // reading.
                       if (wait_->timeout() > Duration{}) {
                           receive();
                       }
                       if (state_ == State::waiting) {
                           attempt();
                       }
                   });
               });
}

void Connection::end_wait() {
    watch_.reset();
    const std::unique_ptr<Wait> ended = std::move(wait_);
    if (auto rollback = ended ? ended->rollback() : nullptr) {
        asio::post(loop_.resources().workers(Pool::commit), std::move(rollback));
    }
}

/// Responds before the whole request was read. The connection cannot be reused afterwards.
void Connection::refuse(Response response) {
    origin_ = listed_origin(parser_.request(), options());
    head_only_ = parser_.take().method == "HEAD";
    keep_alive_ = false;
    input_unread_ = true;
    respond(std::move(response));
}

void Connection::respond(Response response) {
    if (coding_ && is_worth_compressing(response)) {
        const std::size_t bytes = response.body().size();
        response_memory_.hold(bytes);
        defer({[batch = std::move(response), coding = *coding_](const Respond& done) {
                   done(compressed(batch, coding));
               },
               bytes > max_inline_compression_bytes ? Pool::compute : Pool::socket});
        return;
    }
    prepare(std::move(response));
    write();
}

void Connection::prepare(Response response) {
    body_memory_.release();
    loop_.resources().service.traffic.count_response(response.status);
    if (should_report(response) && !loop_.resources().service.repeats_damage(response)) {
        loop_.resources().report(fmt::format("answered {}: {}", response.status, response.cause));
    }
    keep_alive_ = keep_alive_ && !loop_.stopping();
    if (!keep_alive_ || http_1_0_) {
        response.headers.emplace_back("Connection", keep_alive_ ? "keep-alive" : "close");
    }
    add_cors_headers(origin_, response);
    head_ = format_head(response);
    if (!head_only_) {
        response_ = std::move(response);
    }
}

void Connection::write() {
    const bool begins = std::exchange(state_, State::writing) != State::writing;
    const std::string_view head = head_;
    const std::string_view body = response_.body();
    const std::size_t of_head = std::min(written_, head.size());
    const auto taken = transport_.write(head.substr(of_head), body.substr(written_ - of_head));
    written_ += taken.value_or(0);
    if (!taken) {
        close();
    } else if (written_ < head.size() + body.size()) {
        // A rejected client may hold no connection slot, so it gets little time, even for TLS.
        if (begins || *taken > 0) {
            set_timeout(input_unread_ ? drain_timeout : options().transfer_timeout);
        }
        response_memory_.hold(body.size());
        await_output();
    } else if (response_.download() != nullptr) {
        write_next_part();
    } else {
        finish_write();
    }
}

void Connection::await_output() {
    transport_.await_output([this, self = shared_from_this()](error_code) {
        if (state_ == State::writing) {
            write();
        }
    });
}

/// The headers are already sent, so the client sees a failure only as a truncated body.
void Connection::write_next_part() {
    bool more = false;
    try {
        more = response_.download()->advance();
    } catch (const std::exception& error) {
        loop_.resources().report("a download failed: " + printable(error.what()));
        close();
        return;
    }
    if (more) {
        written_ = head_.size();
        set_timeout(options().transfer_timeout);
        await_output();
    } else {
        finish_write();
    }
}

void Connection::finish_write() {
    const Response sent = std::exchange(response_, {});
    response_memory_.release();
    written_ = 0;
    const bool interim = parser_.stage() == Stage::body;
    if (!interim && (!keep_alive_ || loop_.stopping())) {
        finish();
        return;
    }
    set_timeout(interim ? options().transfer_timeout : options().idle_timeout);
    if (unparsed_.empty()) {
        state_ = State::reading;
        await_input();
        return;
    }
    // A pipelined request takes its turn after the other connections, and the stack stays flat.
    state_ = State::working;
    asio::post(loop_.executor(), [this, self = shared_from_this()] {
        state_ = State::reading;
        set_deadline(deadline_);
        parse({});
    });
}

void Connection::finish() {
    const bool unread = input_unread_ || !unparsed_.empty() || transport_.has_input();
    if (!unread || !transport_.end_output()) {
        close();
        return;
    }
    state_ = State::draining;
    set_timeout(drain_timeout);
    await_input();
}

void Connection::close() {
    state_ = State::closed;
    end_wait();
    slot_.release();
    body_memory_.release();
    response_memory_.release();
    timer_.cancel();
    transport_.close();
    loop_.forget(shared_from_this());
}

void Connection::set_timeout(Duration timeout) {
    set_deadline(Instant::clock::now() + timeout);
}

/// Moving a timer can cost a system call. So it is only ever moved earlier, and when it fires too
/// soon it is set again.
void Connection::set_deadline(Instant deadline) {
    deadline_ = std::min(deadline, loop_.cutoff());
    if (deadline_ >= timer_due_) {
        return;
    }
    timer_due_ = deadline_;
    timer_.expires_at(deadline_);
    timer_.async_wait([this, self = shared_from_this()](error_code cancelled) {
        if (!cancelled) {
            timer_due_ = Instant::max();
            expire();
        }
    });
}

void Connection::expire() {
    if (state_ == State::closed || state_ == State::working) {
        return;
    }
    if (Instant::clock::now() < deadline_) {
        set_deadline(deadline_);
    } else if (state_ == State::waiting) {
        attempt();
    } else if (state_ == State::reading && parser_.stage() != Stage::idle && !loop_.stopping()) {
        refuse(problem(408, "timeout", "the rest of the request did not arrive in time"));
    } else {
        close();
    }
}

} // namespace feedlog::http
