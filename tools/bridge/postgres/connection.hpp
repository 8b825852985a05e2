#pragma once

// A connection to one table in Postgres, used by one thread. Every call blocks until Postgres has
// answered or a stop is requested, and throws `Error`. Values travel as parameters. The only names
// that go into a statement's text are those that Postgres itself has quoted.

#include "owned.hpp"
#include "transport.hpp"

#include <libpq-fe.h>

#include <string>
#include <string_view>
#include <vector>

namespace feedlog::bridge::postgres {

/// What the connections of one bridge share.
struct Server {
    explicit Server(const Address& target);

    const Address& address;
    std::vector<Setting> settings; ///< For libpq. A later one overrides an earlier one.
};

/// The result of a statement. Its views last as long as it does.
class Rows {
public:
    explicit Rows(PGresult* result = nullptr) : result_{result} {}

    int size() const { return PQntuples(result_.get()); }
    bool is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column) != 0; }
    std::string_view text(int row = 0, int column = 0) const {
        return PQgetvalue(result_.get(), row, column);
    }
    const PGresult* handle() const { return result_.get(); }

private:
    Owned<PGresult, PQclear> result_;
};

class Connection {
public:
    /// Connects, and finds the table. Throws `not_found` if there is none.
    Connection(const Server& server, std::stop_token stop);

    /// Runs one statement, in a transaction of its own. A value that Postgres refuses, as under a
    /// constraint, throws `invalid_event`.
    Rows run(const std::string& statement, const std::vector<std::string>& parameters = {});

    /// Returns once a notification has come since the last call, the time is up, or `stop` is
    /// requested.
    void await_notification(Duration longest, const std::stop_token& stop);

    /// The table and its schema, quoted for a statement.
    const std::string& table() const { return table_; }
    const std::string& schema() const { return schema_; }

private:
    using Deadline = std::chrono::steady_clock::time_point;

    void connect(const Server& server);
    bool is_ready(short events, Deadline deadline, const std::stop_token& stop) const;
    void await(short events, Deadline deadline) const;
    void check(bool succeeded) const;

    std::stop_token stop_;
    Owned<PGconn, PQfinish> connection_;
    std::string table_;
    std::string schema_;
};

std::unique_ptr<Sink> make_sink(const Server& server, const Feed& feed, const Job& job);
std::unique_ptr<Source> make_source(const Server& server, const Log& log, const Feed& feed,
                                    const Job& job);

} // namespace feedlog::bridge::postgres
