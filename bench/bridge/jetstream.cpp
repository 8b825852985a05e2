#include "brokers/nats.hpp"
#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bench {
namespace {

using test::nats_ok;
using JetStream = std::unique_ptr<jsCtx, void (*)(jsCtx*)>;

JetStream jetstream_of(const test::NatsClient& client) {
    jsOptions options;
    jsOptions_Init(&options);
    options.PublishAsync.MaxPending = 3 * pipeline;
    options.PublishAsync.StallWait = 60'000;
    jsCtx* context = nullptr;
    nats_ok(natsConnection_JetStream(&context, client.handle(), &options));
    return {context, jsCtx_Destroy};
}

Figures publish_bare(const Source& source, const test::Nats& nats) {
    const test::NatsClient client = nats.client();
    const JetStream jetstream = jetstream_of(client);
    const Stopwatch watch;
    for (const Event& event : source.batch) {
        const std::string id = to_string(event.id());
        jsPubOptions options;
        jsPubOptions_Init(&options);
        options.MsgId = id.c_str();
        nats_ok(js_PublishAsync(jetstream.get(), "s.a", event.json().begin(),
                                static_cast<int>(event.json().size()), &options));
    }
    nats_ok(js_PublishAsyncComplete(jetstream.get(), nullptr));
    Figures figures = source.rate_since(watch);
    expect(test::json_at(client.manage("STREAM.INFO.S"), {"state", "messages"}) ==
               std::to_string(source.batch.size()),
           "JetStream lacks messages");
    return figures;
}

Figures subscribe_bare(const Source& source, const test::Nats& nats) {
    const test::NatsClient client = nats.client();
    const JetStream jetstream = jetstream_of(client);
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Ordered = true;
    const Stopwatch watch;
    natsSubscription* messages = nullptr;
    nats_ok(js_SubscribeSync(&messages, jetstream.get(), "s.a", nullptr, &options, nullptr));
    nats_ok(natsSubscription_SetPendingLimits(messages, -1, -1));
    for (std::size_t left = source.batch.size(); left > 0; --left) {
        natsMsg* message = nullptr;
        nats_ok(natsSubscription_NextMsg(&message, messages, 60'000));
        natsMsg_Destroy(message);
    }
    Figures figures = source.rate_since(watch);
    natsSubscription_Destroy(messages);
    return figures;
}

} // namespace

void compare_jetstream() {
    compare_both_ways(
        "jetstream", 200'000, [] { return test::Nats::with_stream(); }, publish_bare,
        subscribe_bare);
}

} // namespace feedlog::bench
