#include "base/errors.hpp"
#include "clients/publisher_sender.hpp"

#include <future>

namespace feedlog {
namespace {

PublisherOptions checked(const PublisherOptions& options) {
    require(options.buffer_events > 0, "a publisher's buffer_events must be above zero");
    require(options.buffer_bytes > 0, "a publisher's buffer_bytes must be above zero");
    require(options.batch_events > 0, "a publisher's batch_events must be above zero");
    require(options.batch_bytes > 0, "a publisher's batch_bytes must be above zero");
    require(options.max_event_bytes > 0, "a publisher's max_event_bytes must be above zero");
    require(options.enqueue_timeout >= Duration{},
            "a publisher's enqueue_timeout must not be negative");
    require(options.linger >= Duration{}, "a publisher's linger must not be negative");
    require(options.shutdown_timeout >= Duration{},
            "a publisher's shutdown_timeout must not be negative");
    const Backoff checks_its_options{options.backoff};
    return options;
}

Drafts validated(const NewEvent& event, const PublisherOptions& options) {
    Drafts drafts{{.max_event_bytes = options.max_event_bytes}};
    drafts.add(event);
    return drafts;
}

Drafts validated(std::string_view json, const PublisherOptions& options) {
    Drafts drafts{{.max_event_bytes = options.max_event_bytes}};
    drafts.add_json(json);
    return drafts;
}

} // namespace

Publisher::Publisher(Held<Appendable> feed, const PublisherOptions& options)
    : sender_{std::make_shared<PublisherSender>(std::move(feed), checked(options))},
      thread_{[sender = sender_] { sender->run(); }} {}

Publisher::~Publisher() {
    drain(sender_->options().shutdown_timeout);
    if (in_callback()) {
        // The thread shares the sender, so it can finish on its own.
        thread_.detach();
    } else {
        thread_.join();
    }
}

void Publisher::enqueue(const NewEvent& event, Completion done) {
    accept(validated(event, sender_->options()), std::move(done));
}

void Publisher::enqueue_json(std::string_view json, Completion done) {
    accept(validated(json, sender_->options()), std::move(done));
}

Id Publisher::publish(const NewEvent& event) {
    return accept_and_wait(validated(event, sender_->options()));
}

Id Publisher::publish_json(std::string_view json) {
    return accept_and_wait(validated(json, sender_->options()));
}

bool Publisher::flush(Duration timeout) {
    refuse_in_callback("flush");
    const bool in_time = sender_->buffer().drain(timeout);
    sender_->throw_unreported();
    return in_time;
}

void Publisher::shutdown(std::optional<Duration> timeout) {
    drain(timeout.value_or(sender_->options().shutdown_timeout));
    if (!in_callback()) {
        sender_->throw_unreported();
    }
}

BufferDepth Publisher::depth() const {
    return sender_->buffer().depth();
}

void Publisher::accept(Drafts event, Completion done) {
    event.identify_last();
    sender_->buffer().put({.event = std::move(event), .done = std::move(done)},
                          in_callback() ? Duration{} : sender_->options().enqueue_timeout);
}

Id Publisher::accept_and_wait(Drafts event) {
    refuse_in_callback("publish");
    const auto ending = std::make_shared<std::promise<Receipt>>();
    std::future<Receipt> ended = ending->get_future();
    accept(std::move(event), [ending](const Receipt& receipt) { ending->set_value(receipt); });
    sender_->buffer().end_linger();
    const Receipt receipt = ended.get();
    if (receipt.error) {
        throw Error{*receipt.error};
    }
    return receipt.id;
}

void Publisher::drain(Duration timeout) {
    PublisherBuffer& buffer = sender_->buffer();
    buffer.close();
    if (in_callback()) {
        sender_->give_up_at(deadline_after(timeout));
    } else if (!buffer.drain(timeout)) {
        sender_->give_up();
        buffer.drain(Duration::max());
    }
}

bool Publisher::in_callback() const {
    return std::this_thread::get_id() == thread_.get_id();
}

void Publisher::refuse_in_callback(std::string_view call) const {
    require(!in_callback(), "a publisher's " + std::string{call} +
                                " cannot be called from its own callback, which it would wait for");
}

} // namespace feedlog
