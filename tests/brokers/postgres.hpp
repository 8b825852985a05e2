#pragma once

#include "brokers/broker.hpp"

#include <libpq-fe.h>

#include <memory>

namespace feedlog::test {

/// A session of the superuser, through the server's Unix socket.
class PostgresClient {
public:
    explicit PostgresClient(const std::string& settings);

    PGconn* handle() const { return connection_.get(); }

    /// The first column of each row. Without parameters, `sql` may be several statements. An error
    /// throws.
    std::vector<std::string> ask(const std::string& sql,
                                 const std::vector<std::string>& parameters = {}) const;

private:
    std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
};

/// Its URL names the database `postgres`, which has the table `orders`.
class Postgres final : public HistoryBroker {
public:
    Postgres();
    Postgres(const Postgres&) = delete;
    Postgres& operator=(const Postgres&) = delete;
    ~Postgres() override { kill(); }

    PostgresClient client() const;
    Words ask(const std::string& sql, const Words& parameters = {}) const {
        return client().ask(sql, parameters);
    }

    std::string url(const std::string& user_info = "") const override;
    Words flags() const override { return {"--table", "orders"}; }
    bool keeps_messages() const override { return false; }
    void start(const Words& more_flags = {}) override;
    void kill() override;
    Words payloads() override { return ask("SELECT event->'data' FROM orders ORDER BY id"); }
    std::string add_event(const std::string& data) override { return add(event_with(data)); }
    std::string add_junk() override { return add("[1]"); }
    Words pass_over(const std::string& junk) override;
    void set_full(bool is_full) override;
    void limit_size() override { ask("ALTER TABLE orders ADD CHECK (length(event::text) < 2^20)"); }
    void require_password(const std::string& password) override;
    void require_tls(const std::string& cert, const std::string& key,
                     const std::string& client_ca) override;
    void keep_newest(std::size_t count) override;
    void wipe() override;

private:
    std::string add(const std::string& event) const;

    /// `rule` is the line of pg_hba.conf for connections over TCP.
    void admit(const std::string& rule) const;
};

} // namespace feedlog::test
