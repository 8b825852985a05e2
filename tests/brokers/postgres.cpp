#include "brokers/postgres.hpp"

#include "support/sample_log.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace feedlog::test {
namespace {

/// Postgres refuses to run as root.
Broker::Words as_ordinary_user(Broker::Words command) {
    if (::geteuid() == 0) {
        command.insert(command.begin(), {"unshare", "--map-user=65534", "--map-group=65534"});
    }
    return command;
}

/// The superuser has the name that libpq gives a user by default.
std::string own_name() {
    return ::getpwuid(::geteuid())->pw_name; // NOLINT(concurrency-mt-unsafe): one thread asks.
}

/// `initdb` is slow, so each server starts from a copy.
std::filesystem::path new_cluster() {
    static const Scratch folder;
    if (!std::filesystem::exists(folder / "data")) {
        const Outcome made =
            run(as_ordinary_user({"initdb", "--no-sync", "--encoding=UTF8", "--no-locale",
                                  "--wal-segsize=1", "--username", own_name(), folder / "data"}));
        if (made.status != 0) {
            throw std::runtime_error{"initdb failed: " + made.err};
        }
    }
    return folder / "data";
}

} // namespace

PostgresClient::PostgresClient(const std::string& settings)
    : connection_{PQconnectdb(settings.c_str()), PQfinish} {}

std::vector<std::string> PostgresClient::ask(const std::string& sql,
                                             const std::vector<std::string>& parameters) const {
    std::vector<const char*> values;
    values.reserve(parameters.size());
    for (const std::string& parameter : parameters) {
        values.push_back(parameter.c_str());
    }
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result{
        values.empty() ? PQexec(handle(), sql.c_str())
                       : PQexecParams(handle(), sql.c_str(), static_cast<int>(values.size()),
                                      nullptr, values.data(), nullptr, nullptr, 0),
        PQclear};
    if (const auto status = PQresultStatus(result.get());
        status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
        throw std::runtime_error{PQerrorMessage(handle())};
    }
    std::vector<std::string> rows(static_cast<std::size_t>(PQntuples(result.get())));
    for (std::size_t row = 0; row < rows.size(); ++row) {
        rows[row] = PQgetvalue(result.get(), static_cast<int>(row), 0);
    }
    return rows;
}

Postgres::Postgres() {
    std::filesystem::copy(new_cluster(), folder_ / "data",
                          std::filesystem::copy_options::recursive);
    admit("host all all all trust");
    start();
    wipe();
}

PostgresClient Postgres::client() const {
    return PostgresClient{
        fmt::format("host={} port={} dbname=postgres options=--client_min_messages=error",
                    folder_.path().string(), port_)};
}

std::string Postgres::url(const std::string& user_info) const {
    return fmt::format("postgres://{}127.0.0.1:{}/postgres", user_info, port_);
}

void Postgres::start(const Words& more_flags) {
    Words words{"postgres",
                "-D",
                folder_ / "data",
                "-h",
                "127.0.0.1",
                "-p",
                std::to_string(port_),
                "-k",
                folder_.path(),
                "--shared_buffers=32MB"};
    words.insert(words.end(), more_flags.begin(), more_flags.end());
    process_.emplace(as_ordinary_user(words));
    if (!eventually(
            [&] { return process_->errors().find("ready to accept") != std::string::npos; })) {
        throw std::runtime_error{"Postgres does not start: " + process_->errors()};
    }
}

/// This ends every process of the server at once, and the next start recovers as after a crash.
void Postgres::kill() {
    if (process_) {
        process_->signal(SIGQUIT);
        process_->finish();
        process_.reset();
    }
}

std::string Postgres::add(const std::string& event) const {
    return ask("INSERT INTO orders (event) VALUES ($1) RETURNING id", {event}).at(0);
}

Broker::Words Postgres::pass_over(const std::string& junk) {
    ask("DELETE FROM orders WHERE id = $1", {junk});
    return {};
}

void Postgres::set_full(bool is_full) {
    ask(is_full
            ? "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS "
              "'BEGIN RAISE disk_full; END';"
              "CREATE TRIGGER refuse BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION refuse()"
            : "DROP FUNCTION refuse CASCADE");
}

void Postgres::admit(const std::string& rule) const {
    write_file(folder_ / "data/pg_hba.conf", "local all all trust\n" + rule + '\n');
}

void Postgres::require_password(const std::string& password) {
    ask(fmt::format(R"(CREATE USER "default" SUPERUSER PASSWORD '{}')", password));
    kill();
    admit("host all all all scram-sha-256");
    start();
}

void Postgres::require_tls(const std::string& cert, const std::string& key,
                           const std::string& client_ca) {
    kill();
    admit("hostssl all all all trust clientcert=verify-ca");
    start({"--ssl=on", "--ssl_cert_file=" + cert, "--ssl_key_file=" + key,
           "--ssl_ca_file=" + client_ca});
}

void Postgres::keep_newest(std::size_t count) {
    ask("DELETE FROM orders WHERE id NOT IN (SELECT id FROM orders ORDER BY id DESC LIMIT $1)",
        {std::to_string(count)});
}

void Postgres::wipe() {
    ask("DROP TABLE IF EXISTS orders;"
        "CREATE TABLE orders (id bigserial PRIMARY KEY, event json NOT NULL)");
}

} // namespace feedlog::test
