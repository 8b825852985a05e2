#include "brokers/redis.hpp"

#include <fmt/format.h>

#include <span>
#include <stdexcept>

namespace feedlog::test {
namespace {

void flatten(const redisReply& reply, std::vector<std::string>& into) {
    if (reply.type == REDIS_REPLY_ERROR) {
        throw std::runtime_error{reply.str};
    }
    if (reply.type == REDIS_REPLY_INTEGER) {
        into.push_back(std::to_string(reply.integer));
    } else if (reply.str != nullptr) {
        into.emplace_back(reply.str, reply.len);
    }
    for (const redisReply* const item : std::span{reply.element, reply.elements}) {
        flatten(*item, into);
    }
}

} // namespace

RedisClient::RedisClient(std::uint16_t port)
    : context_{redisConnect("127.0.0.1", port), redisFree} {}

std::vector<std::string> RedisClient::ask(const std::vector<std::string>& command) const {
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    for (const std::string& word : command) {
        starts.push_back(word.data());
        sizes.push_back(word.size());
    }
    const std::unique_ptr<void, void (*)(void*)> reply{
        redisCommandArgv(handle(), static_cast<int>(starts.size()), starts.data(), sizes.data()),
        freeReplyObject};
    if (!reply) {
        throw std::runtime_error{handle()->errstr};
    }
    std::vector<std::string> values;
    flatten(*static_cast<const redisReply*>(reply.get()), values);
    return values;
}

Redis::Redis(std::vector<std::string> flags) : flags_{std::move(flags)} {
    start();
}

void Redis::start(const std::vector<std::string>& more_flags) {
    std::vector<std::string> words{"redis-server",
                                   "--bind",
                                   "127.0.0.1",
                                   "--port",
                                   std::to_string(port_),
                                   "--dir",
                                   folder_.path(),
                                   "--save",
                                   "",
                                   "--auto-aof-rewrite-percentage",
                                   "0"};
    words.insert(words.end(), flags_.begin(), flags_.end());
    words.insert(words.end(), more_flags.begin(), more_flags.end());
    process_.emplace(words);
    while (process_->read_line().find("Ready to accept") == std::string::npos) {
    }
}

std::vector<std::string> Redis::adding(const std::string& data, const std::string& id) {
    return {
        "XADD", key,          id, "type", "t", "source", "/s", "subject",    "",  "datacontenttype",
        "",     "dataschema", "", "time", "",  "data",   data, "extensions", "[]"};
}

std::string Redis::url(const std::string& user_info) const {
    return fmt::format("redis://{}127.0.0.1:{}/{}", user_info, port_, key);
}

std::vector<std::string> Redis::payloads() {
    const auto words = ask({"XRANGE", key, "-", "+"});
    std::vector<std::string> all;
    for (std::size_t at = 1; at < words.size(); ++at) {
        if (words[at - 1] == "data") {
            all.push_back(words[at]);
        }
    }
    return all;
}

void Redis::set_full(bool is_full) {
    ask({"CONFIG", "SET", "maxmemory", is_full ? "1" : "0"});
}

void Redis::limit_size() {
    ask({"CONFIG", "SET", "proto-max-bulk-len", "1mb"});
}

void Redis::require_password(const std::string& password) {
    kill();
    start({"--requirepass", password});
}

void Redis::require_tls(const std::string& cert, const std::string& tls_key,
                        const std::string& client_ca) {
    kill();
    start({"--port", "0", "--tls-port", std::to_string(port_), "--tls-cert-file", cert,
           "--tls-key-file", tls_key, "--tls-ca-cert-file", client_ca});
}

} // namespace feedlog::test
