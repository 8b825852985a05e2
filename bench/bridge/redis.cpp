#include "brokers/redis.hpp"

#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bench {
namespace {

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
    return source.rate_since(watch);
}

Figures read_bare(const Source& source, const test::Redis& redis) {
    const test::RedisClient client = redis.client();
    const Stopwatch watch;
    std::string after = "0-0";
    for (std::size_t left = source.batch.size(); left > 0;) {
        redisAppendCommand(client.handle(), "XREAD COUNT 1000 STREAMS %s %s", test::Redis::key,
                           after.c_str());
        const RedisReply reply = reply_from(client);
        const redisReply& entries = *reply->element[0]->element[1];
        after = entries.element[entries.elements - 1]->element[0]->str;
        left -= entries.elements;
    }
    return source.rate_since(watch);
}

} // namespace

void compare_redis() {
    const auto start_redis = [] {
        return std::make_unique<test::Redis>(
            std::vector<std::string>{"--appendonly", "yes", "--appendfsync", "always"});
    };
    compare_both_ways("redis", 200'000, start_redis, add_bare, read_bare);
}

} // namespace feedlog::bench
