#include "server/stream_connection.hpp"

#include "access/cross_origin.hpp"
#include "message/problem.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {

using boost::system::error_code;

StreamConnection::StreamConnection(Loop& loop, Transport transport, std::unique_ptr<Stream> stream)
    : loop_{loop}, transport_{std::move(transport)}, stream_{std::move(stream)},
      slot_{loop.resources().connections},
      output_memory_{loop.resources().service.response_memory} {
    slot_.hold(1);
}

/// Runs `step`, and closes the connection if it throws, since the headers may be sent already.
template <class Step>
void StreamConnection::guard(Step step) {
    try {
        step();
    } catch (const std::exception& error) {
        ++loop_.resources().service.traffic.stream_failures;
        loop_.resources().report("a stream failed: " + printable(error.what()));
        close();
    }
}

void StreamConnection::start(const std::string& origin, std::string_view early) {
    guard([&] {
        Response head = stream_->start([&loop = loop_, weak = weak_from_this()] {
            loop.post_turn([weak] {
                if (const auto self = weak.lock()) {
                    self->take_turn();
                }
            });
        });
        loop_.resources().service.traffic.count_response(head.status);
        if (head.status != 101) {
            head.headers.emplace_back("Connection", "close");
        }
        add_cors_headers(origin, head);
        output_ = format_head(head, Framing::close);
        for (const std::size_t most = loop_.buffer().size(); !early.empty();) {
            stream_->receive(early.substr(0, most));
            early.remove_prefix(std::min(most, early.size()));
        }
        transport_.limit_unsent_bytes();
        write();
        if (loop_.stopping()) {
            end(stopping_problem());
        }
    });
}

void StreamConnection::recheck(std::uint64_t revision) {
    if (stream_ && cutoff_ == Instant::max()) {
        stream_->authorization().recheck(revision);
    }
}

void StreamConnection::end(const Response& problem) {
    const bool first = cutoff_ == Instant::max();
    cutoff_ = std::min({cutoff_, Instant::clock::now() + drain_timeout, loop_.cutoff()});
    if (first && stream_ && next_ != Stream::Next::end) {
        guard([&] {
            stream_->end(problem);
            await_turn();
        });
    }
}

void StreamConnection::tick(Instant now) {
    const Service& service = loop_.resources().service;
    // Disconnecting a stalled client frees memory and loses nothing: it resumes from its position.
    const bool stalled = state_ == State::writing && service.response_memory.left() == 0 &&
                         now - progress_at_ >= service.options.transfer_timeout;
    if (now >= cutoff_ || stalled) {
        close();
    } else if (state_ == State::idle && now >= stream_->due()) {
        take_turn();
    }
}

/// Every other connection has its turn first, and the stack stays flat.
void StreamConnection::await_turn() {
    if (!std::exchange(turn_queued_, true)) {
        asio::post(loop_.executor(), [this, self = shared_from_this()] {
            turn_queued_ = false;
            take_turn();
        });
    }
}

void StreamConnection::take_turn() {
    if (state_ == State::idle) {
        guard([this] {
            next_ = stream_->produce(output_, Instant::clock::now());
            write();
        });
    } else if (next_ == Stream::Next::idle) {
        next_ = Stream::Next::more;
    }
}

void StreamConnection::write() {
    const auto taken = transport_.write(std::string_view{output_}.substr(written_));
    if (!taken) {
        close();
        return;
    }
    written_ += *taken;
    if (written_ < output_.size()) {
        if (std::exchange(state_, State::writing) != State::writing || *taken > 0) {
            progress_at_ = Instant::clock::now();
        }
        output_memory_.hold(output_.size());
        transport_.await_output([this, self = shared_from_this()](error_code) {
            if (state_ == State::writing) {
                write();
            }
        });
    } else {
        state_ = State::idle;
        written_ = 0;
        std::string{}.swap(output_);
        output_memory_.release();
        if (next_ == Stream::Next::end) {
            finish();
        } else if (next_ == Stream::Next::more) {
            await_turn();
        }
    }
    await_input();
}

void StreamConnection::finish() {
    state_ = State::draining;
    stream_.reset();
    cutoff_ = std::min(cutoff_, Instant::clock::now() + drain_timeout);
    if (!transport_.end_output()) {
        close();
    }
}

void StreamConnection::await_input() {
    const bool wanted = stream_ ? stream_->wants_input() : state_ == State::draining;
    if (wanted && !std::exchange(awaiting_input_, true)) {
        transport_.await_input([this, self = shared_from_this()](error_code) {
            awaiting_input_ = false;
            if (state_ != State::closed) {
                guard([this] { receive(); });
            }
        });
    }
}

void StreamConnection::receive() {
    const std::optional<std::string_view> fresh = transport_.read(loop_.buffer());
    if (!fresh) {
        close();
        return;
    }
    if (stream_ && next_ != Stream::Next::end && !fresh->empty()) {
        stream_->receive(*fresh);
        take_turn();
    }
    await_input();
}

void StreamConnection::close() {
    state_ = State::closed;
    stream_.reset();
    slot_.release();
    output_memory_.release();
    transport_.close();
    loop_.forget(shared_from_this());
}

} // namespace feedlog::http
