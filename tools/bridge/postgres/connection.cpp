#include "postgres/connection.hpp"

#include <feedlog/text.hpp>

#include <openssl/x509.h>
#include <poll.h>

#include <algorithm>
#include <sstream>

namespace feedlog::bridge::postgres {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

/// Postgres gives up on a statement before the bridge does, so that one which waits for a lock does
/// not keep a connection that the bridge has left.
constexpr auto statement_limit = 70s;

/// The keepalives free the bridge's lock on an outbox if its machine vanishes. A commit must be on
/// disk before the bridge goes on, and every level but `off` ensures that.
constexpr const char* session_settings = R"(
    SELECT set_config('statement_timeout', '60s', false),
           set_config('default_transaction_isolation', 'read committed', false),
           set_config('tcp_keepalives_idle', '30', false),
           set_config('tcp_keepalives_interval', '10', false),
           set_config('tcp_keepalives_count', '3', false),
           set_config('synchronous_commit',
                      replace(current_setting('synchronous_commit'), 'off', 'on'), false))";

constexpr const char* table_query = R"(
    SELECT format('%I.%I', nspname, relname), quote_ident(nspname), relpersistence = 'p'
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass($1))";

/// The message without line breaks, and without the place in Postgres's source that it came from.
std::string one_line(std::string_view message) {
    std::istringstream words{std::string{message.substr(0, message.find("LOCATION:"))}};
    std::string line;
    for (std::string word; words >> word;) {
        line += (line.empty() ? "" : " ") + word;
    }
    return printable(line, 1000);
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

/// libpq tells why a connection failed only in words, which hold the SQLSTATE if there is one.
Error connection_error(const PGconn* connection) {
    const std::string message = one_line(PQerrorMessage(connection));
    ErrorCode code = ErrorCode::unavailable;
    if (PQconnectionNeedsPassword(connection) != 0 ||
        has_any(message, {" 28000:", " 28P01:", " 42501:", "certificate verify failed",
                          "server certificate for", "alert certificate", "alert bad certificate",
                          "alert unknown ca", "root certificate file", "private key file",
                          "does not support SSL"})) {
        code = ErrorCode::denied;
    } else if (has_any(message, {" 3D000:"})) {
        code = ErrorCode::not_found;
    } else if (message.starts_with("invalid ")) {
        code = ErrorCode::invalid_argument;
    }
    return Error{code, "cannot connect: " + message};
}

/// By SQLSTATE, or by its class, which is the first two characters.
ErrorCode code_of(std::string_view state) {
    const auto is = [&](std::initializer_list<std::string_view> prefixes) {
        return std::ranges::any_of(
            prefixes, [&](std::string_view prefix) { return state.starts_with(prefix); });
    };
    if (state.empty() || is({"08", "25006", "40", "53", "55", "57", "58"})) {
        return ErrorCode::unavailable;
    }
    if (is({"22", "23", "54", "P0"})) {
        return ErrorCode::invalid_event;
    }
    return is({"42501"})   ? ErrorCode::denied
           : is({"42P01"}) ? ErrorCode::not_found
           : is({"42"})    ? ErrorCode::invalid_argument
                           : ErrorCode::bad_response;
}

void check_result(const PGresult* result) {
    if (PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK) {
        return;
    }
    const char* const state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char* const message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    throw Error{code_of(state ? state : ""), message ? "Postgres answers: " + one_line(message)
                                                     : one_line(PQresultErrorMessage(result))};
}

} // namespace

Server::Server(const Address& target)
    : address{target}, settings{{"dbname", address.topic},
                                {"user", address.user},
                                {"password", address.password},
                                {"fallback_application_name", "feedlog-bridge"}} {
    for (const Host& host : address.hosts) {
        settings.insert(settings.end(), {{"host", host.name}, {"port", std::to_string(host.port)}});
    }
    if (address.tls) {
        check_tls_files(address);
        settings.insert(settings.end(),
                        {{"sslmode", "verify-full"},
                         {"sslrootcert",
                          address.ca_cert.empty() ? X509_get_default_cert_file() : address.ca_cert},
                         {"sslcert", address.tls_cert},
                         {"sslkey", address.tls_key}});
    }
    settings.insert(settings.end(), address.settings.begin(), address.settings.end());
    settings.emplace_back("client_encoding", "UTF8");
}

Connection::Connection(const Server& server, std::stop_token stop) : stop_{std::move(stop)} {
    connect(server);
    run(session_settings);
    const Rows found = run(table_query, {server.address.table});
    if (found.size() == 0) {
        throw Error{ErrorCode::not_found, "there is no table " + quote(server.address.table)};
    }
    table_ = found.text(0, 0);
    schema_ = found.text(0, 1);
    if (found.text(0, 2) != "t") {
        throw Error{ErrorCode::invalid_argument,
                    "the table is unlogged, so a crash of Postgres would empty it"};
    }
}

void Connection::connect(const Server& server) {
    std::vector<const char*> names;
    std::vector<const char*> values;
    for (const auto& [name, value] : server.settings) {
        names.push_back(name.c_str());
        values.push_back(value.c_str());
    }
    names.push_back(nullptr);
    connection_.reset(PQconnectStartParams(names.data(), values.data(), 0));
    PGconn* const handle = connection_.get();
    PQsetErrorVerbosity(handle, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(handle, [](void* /*context*/, const char* /*notice*/) {}, nullptr);
    // A name may have several addresses, and libpq tries them in turn.
    const Deadline deadline = Steady::now() + 2 * broker_timeout;
    for (auto state = PGRES_POLLING_WRITING; state != PGRES_POLLING_OK;
         state = PQconnectPoll(handle)) {
        if (PQstatus(handle) == CONNECTION_BAD) {
            throw connection_error(handle);
        }
        await(state == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline);
    }
    PQsetErrorVerbosity(handle, PQERRORS_TERSE);
    check(PQsetnonblocking(handle, 1) == 0);
}

Rows Connection::run(const std::string& statement, const std::vector<std::string>& parameters) {
    PGconn* const handle = connection_.get();
    std::vector<const char*> values;
    std::ranges::transform(parameters, std::back_inserter(values), &std::string::c_str);
    check(PQsendQueryParams(handle, statement.c_str(), static_cast<int>(values.size()), nullptr,
                            values.data(), nullptr, nullptr, 0) == 1);
    while (PQflush(handle) == 1) {
        await(POLLIN | POLLOUT, Steady::now() + statement_limit);
        check(PQconsumeInput(handle) == 1);
    }
    // The commit comes after the rows, and if it fails, its error is a second result.
    Rows last;
    while (true) {
        while (PQisBusy(handle) == 1) {
            await(POLLIN, Steady::now() + statement_limit);
            check(PQconsumeInput(handle) == 1);
        }
        PGresult* const next = PQgetResult(handle);
        if (next == nullptr) {
            check_result(last.handle());
            return last;
        }
        last = Rows{next};
    }
}

void Connection::await_notification(Duration longest, const std::stop_token& stop) {
    const Deadline deadline = Steady::now() + longest;
    bool notified = false;
    do {
        check(PQconsumeInput(connection_.get()) == 1);
        while (Owned<PGnotify, PQfreemem>{PQnotifies(connection_.get())}) {
            notified = true;
        }
    } while (!notified && is_ready(POLLIN, deadline, stop));
}

bool Connection::is_ready(short events, Deadline deadline, const std::stop_token& stop) const {
    constexpr int slice_ms = 100;
    pollfd socket{.fd = PQsocket(connection_.get()), .events = events, .revents = 0};
    while (!stop.stop_requested() && Steady::now() < deadline) {
        if (::poll(&socket, 1, slice_ms) > 0) {
            return true;
        }
    }
    return false;
}

void Connection::await(short events, Deadline deadline) const {
    if (!is_ready(events, deadline, stop_)) {
        throw Error{ErrorCode::unavailable, "Postgres does not answer"};
    }
}

void Connection::check(bool succeeded) const {
    if (!succeeded) {
        throw Error{ErrorCode::unavailable, one_line(PQerrorMessage(connection_.get()))};
    }
}

} // namespace feedlog::bridge::postgres

std::unique_ptr<feedlog::bridge::Transport> feedlog::bridge::postgres_transport(const Job& job) {
    return std::make_unique<BrokerTransport<postgres::Server>>(job);
}
