#pragma once

#include "brokers/broker.hpp"

#include <hiredis/hiredis.h>

#include <memory>

namespace feedlog::test {

class RedisClient {
public:
    explicit RedisClient(std::uint16_t port);

    redisContext* handle() const { return context_.get(); }

    /// Every string and number in the reply, in order. An error throws.
    std::vector<std::string> ask(const std::vector<std::string>& command) const;

private:
    std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

/// Its URL names the key `feed:orders`.
class Redis final : public HistoryBroker {
public:
    static constexpr const char* key = "feed:orders";

    explicit Redis(std::vector<std::string> flags = {"--appendonly", "yes"});

    RedisClient client() const { return RedisClient{port_}; }
    std::vector<std::string> ask(const std::vector<std::string>& command) const {
        return client().ask(command);
    }

    /// The command with which utopia-php/feed appends an event.
    static std::vector<std::string> adding(const std::string& data, const std::string& id = "*");

    std::string url(const std::string& user_info = "") const override;
    void start(const std::vector<std::string>& more_flags = {}) override;
    std::vector<std::string> payloads() override;
    std::string add_event(const std::string& data) override { return ask(adding(data)).at(0); }
    std::string add_junk() override { return ask({"XADD", key, "*", "n", "1"}).at(0); }
    void keep_newest(std::size_t count) override {
        ask({"XTRIM", key, "MAXLEN", std::to_string(count)});
    }
    void wipe() override { ask({"DEL", key}); }
    void set_full(bool is_full) override;
    void limit_size() override;
    void require_password(const std::string& password) override;
    void require_tls(const std::string& cert, const std::string& tls_key,
                     const std::string& client_ca) override;

private:
    std::vector<std::string> flags_;
};

} // namespace feedlog::test
