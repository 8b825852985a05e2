// Each bridge beside its broker's bare client, which has its events in memory and keeps none. The
// bridge's time is that of the whole program, on a file with disk durability.

#include "brokers/nats.hpp"
#include "brokers/redis.hpp"
#include "harness/round.hpp"

#include <feedlog/feedlog.hpp>

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>

namespace feedlog::bench {
namespace {

using test::nats_ok;

constexpr std::size_t pipeline = 2000;

std::size_t event_count() {
    return scaled(200'000);
}

Figures rate_since(const Stopwatch& watch) {
    return {{"events_per_s", static_cast<double>(event_count()) / watch.elapsed().count()}};
}

/// A file with events to send.
struct Source {
    Source() {
        const Feed feed = Log::open(folder / "out").feed("f");
        EventCycle cycle;
        for (std::size_t left = event_count(); left > 0;) {
            Drafts drafts;
            for (const std::string& event : cycle.next(std::min<std::size_t>(left, 1000))) {
                drafts.add_json(event);
            }
            left -= feed.append(drafts).appended();
        }
        batch = feed.read({.limit = SIZE_MAX, .max_bytes = SIZE_MAX});
    }

    Figures carry(const std::string& file, const std::string& flag,
                  const test::Broker& broker) const {
        const Stopwatch watch;
        const auto outcome =
            test::run({BRIDGE_PROGRAM, folder / file, "f", flag, broker.url(), "--once"});
        Figures figures = rate_since(watch);
        expect(outcome.out.ends_with(fmt::format(" {} events\n", event_count())),
               outcome.out + outcome.err);
        return figures;
    }

    Folder folder;
    Batch batch;
};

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
    Figures figures = rate_since(watch);
    expect(test::json_at(client.manage("STREAM.INFO.S"), {"state", "messages"}) ==
               std::to_string(event_count()),
           "JetStream lacks messages");
    return figures;
}

Figures subscribe_bare(const Source& /*source*/, const test::Nats& nats) {
    const test::NatsClient client = nats.client();
    const JetStream jetstream = jetstream_of(client);
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Ordered = true;
    const Stopwatch watch;
    natsSubscription* messages = nullptr;
    nats_ok(js_SubscribeSync(&messages, jetstream.get(), "s.a", nullptr, &options, nullptr));
    nats_ok(natsSubscription_SetPendingLimits(messages, -1, -1));
    for (std::size_t left = event_count(); left > 0; --left) {
        natsMsg* message = nullptr;
        nats_ok(natsSubscription_NextMsg(&message, messages, 60'000));
        natsMsg_Destroy(message);
    }
    Figures figures = rate_since(watch);
    natsSubscription_Destroy(messages);
    return figures;
}

using RedisReply = std::unique_ptr<redisReply, void (*)(void*)>;

RedisReply reply_from(const test::RedisClient& client) {
    void* made = nullptr;
    expect(redisGetReply(client.handle(), &made) == REDIS_OK, "Redis has gone");
    RedisReply reply{static_cast<redisReply*>(made), freeReplyObject};
    expect(reply->type != REDIS_REPLY_ERROR, "Redis refuses");
    return reply;
}

std::string command_adding(const Event& event) {
    std::vector<std::string> words =
        test::Redis::adding(std::string{event.data()}, to_string(event.id()));
    for (const char* name : {"type", "source", "subject", "datacontenttype", "time"}) {
        *std::next(std::ranges::find(words, name)) = event.attribute(name).value_or("");
    }
    std::string command = fmt::format("*{}\r\n", words.size());
    for (const std::string& word : words) {
        command += fmt::format("${}\r\n{}\r\n", word.size(), word);
    }
    return command;
}

Figures add_bare(const Source& source, const test::Redis& redis) {
    std::vector<std::string> commands;
    std::ranges::transform(source.batch, std::back_inserter(commands), command_adding);
    const test::RedisClient client = redis.client();
    const Stopwatch watch;
    for (std::size_t first = 0; first < commands.size(); first += pipeline) {
        const auto part =
            std::span{commands}.subspan(first, std::min(pipeline, commands.size() - first));
        for (const std::string& command : part) {
            redisAppendFormattedCommand(client.handle(), command.data(), command.size());
        }
        for (std::size_t left = part.size(); left > 0; --left) {
            reply_from(client);
        }
    }
    return rate_since(watch);
}

Figures read_bare(const Source& /*source*/, const test::Redis& redis) {
    const test::RedisClient client = redis.client();
    const Stopwatch watch;
    std::string after = "0-0";
    for (std::size_t left = event_count(); left > 0;) {
        redisAppendCommand(client.handle(), "XREAD COUNT 1000 STREAMS %s %s", test::Redis::key,
                           after.c_str());
        const RedisReply reply = reply_from(client);
        const redisReply& entries = *reply->element[0]->element[1];
        after = entries.element[entries.elements - 1]->element[0]->str;
        left -= entries.elements;
    }
    return rate_since(watch);
}

void set_policy_of_all_threads(int policy) {
    const sched_param parameters{};
    for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
        expect(::sched_setscheduler(std::stoi(task.path().filename()), policy, &parameters) == 0 ||
                   errno == ESRCH,
               "the scheduling policy cannot be set");
    }
}

/// Runs a bare client under the policy of a bridge with `--from`. Brokers must not inherit it.
auto in_long_turns(auto measure) {
    return [=](const Source& source, const auto& broker) {
        set_policy_of_all_threads(SCHED_BATCH);
        Figures figures = measure(source, broker);
        set_policy_of_all_threads(SCHED_OTHER);
        return figures;
    };
}

/// Every side gets a new broker, and one that is to be read is filled by a bridge.
void compare_both_ways(const std::string& name, auto start, auto write_bare, auto read_bare) {
    compare("cost/to_" + name,
            {{"feedlog", [=] { return Source{}.carry("out", "--to", *start()); }},
             {"bare", [=] { return write_bare(Source{}, *start()); }}});
    const auto reading = [=](auto read) {
        return [=] {
            const Source source;
            const auto broker = start();
            source.carry("out", "--to", *broker);
            return read(source, *broker);
        };
    };
    compare("cost/from_" + name,
            {{"feedlog", reading([](const Source& source, const test::Broker& broker) {
                  return source.carry("in", "--from", broker);
              })},
             {"bare", reading(in_long_turns(read_bare))}});
}

} // namespace

void register_rows() {
    compare_both_ways(
        "jetstream", [] { return test::Nats::with_stream(); }, publish_bare, subscribe_bare);
    const auto start_redis = [] {
        return std::make_unique<test::Redis>(
            std::vector<std::string>{"--appendonly", "yes", "--appendfsync", "always"});
    };
    compare_both_ways("redis", start_redis, add_bare, read_bare);
}

} // namespace feedlog::bench
