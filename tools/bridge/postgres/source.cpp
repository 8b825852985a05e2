// Empties an outbox table. Transactions commit out of id order, so there is no id to resume after:
// each batch is the lowest rows that are there, and they are deleted once it has committed.
//
// The position lists the keys of the batch's rows. If the bridge ends between the commit and the
// delete, it finds the keys there and deletes those rows first.

#include "formats/broker_message.hpp"
#include "postgres/connection.hpp"

#include <fmt/format.h>

namespace feedlog::bridge::postgres {
namespace {

/// This many keys fit a position, even with the longest ids.
constexpr int batch_rows = 128;

/// How long a row waits if nothing notifies the bridge.
constexpr Duration poll_interval = std::chrono::seconds{3};

/// An id comes back when a table is emptied or created anew, and that new row must not be deleted
/// unread. So a key also has a digest of the row's transaction and text.
constexpr std::string_view row_key =
    "outbox.id || ':' || left(encode(sha256(convert_to(concat(outbox.xmin, outbox.event), "
    "'UTF8')), 'hex'), 8)";

/// It leaves out the text of a row that is far too large, however much of it is white space.
constexpr std::string_view select_statement = R"(
    SELECT $3::regclass::oid, id, {1}, id >= $1::bigint, octet_length(event::text),
           CASE WHEN octet_length(event::text) <= $2::bigint THEN event::text END
    FROM {0} AS outbox ORDER BY id LIMIT {2})";
enum Column : std::uint8_t {
    oid_column,
    id_column,
    key_column,
    is_last_column,
    size_column,
    text_column
};

constexpr std::string_view listed_rows = R"(
    {0} AS outbox
    WHERE id = ANY (ARRAY(SELECT split_part(unnest(string_to_array($1, ',')), ':', 1)::bigint))
      AND {1} = ANY (string_to_array($1, ',')))";

/// It tells the database from those of other servers, and is the same on a standby.
constexpr const char* database_query = R"(
    SELECT concat(system_identifier, '/', oid) FROM pg_control_system(), pg_database
    WHERE datname = current_database())";

class PostgresSource final : public Source {
public:
    PostgresSource(const Server& server, const Job& job)
        : job_{job}, connection_{server, job.abandon},
          select_{fmt::format(select_statement, connection_.table(), row_key, batch_rows)},
          listed_{fmt::format(listed_rows, connection_.table(), row_key)},
          oid_{connection_.run("SELECT $1::regclass::oid", {connection_.table()}).text()},
          database_{connection_.run(database_query).text()} {}

    std::string stream_id() const override {
        return fmt::format("postgres:{}/{}", database_, oid_);
    }

    bool removes_messages() const override { return true; }

    void resume(const std::string& position) override {
        keys_ = position;
        delete_rows();
        connection_.run("LISTEN feedlog");
        end_ = connection_.run("SELECT coalesce(max(id), 0) FROM " + connection_.table()).text();
    }

    ReceivedBatch receive() override {
        lock();
        connection_.await_notification(is_drained_ ? poll_interval : Duration{}, job_.stop);
        const Rows rows =
            connection_.run(select_, {end_, std::to_string(longest_text()), connection_.table()});
        if (rows.size() > 0 && rows.text(0, oid_column) != oid_) {
            throw StreamChanged{"the table was created anew"};
        }
        ReceivedBatch batch{.events = Drafts{{.max_event_bytes = job_.max_event_bytes}}};
        int row = 0;
        for (; row < rows.size() && add_row(rows, row, batch); ++row) {
            batch.position += fmt::format("{}{}", row == 0 ? "" : ",", rows.text(row, key_column));
            batch.caught_up = rows.text(row, is_last_column) == "t";
        }
        is_drained_ = row == rows.size() && row < batch_rows;
        batch.caught_up = batch.caught_up || is_drained_;
        keys_ = batch.position;
        return batch;
    }

    void after_commit(bool /*caught_up*/) override {
        if (!keys_.empty()) {
            delete_rows();
        }
    }

private:
    std::size_t longest_text() const {
        constexpr std::size_t longest_value = std::size_t{1} << 30;
        return 4 * std::min(job_.max_event_bytes, longest_value) + 4096;
    }

    /// Two bridges would each get a row that neither has deleted yet.
    void lock() {
        constexpr const char* statement =
            "SELECT pg_try_advisory_lock(x'66656564'::int, $1::oid::int)";
        is_locked_ = is_locked_ || connection_.run(statement, {oid_}).text() == "t";
        if (!is_locked_) {
            throw Error{ErrorCode::unavailable, "another bridge reads this table"};
        }
    }

    bool add_row(const Rows& rows, int row, ReceivedBatch& batch) const {
        if (rows.is_null(row, id_column)) {
            throw Error{ErrorCode::invalid_argument, "a row has no id: make that the primary key"};
        }
        const auto add = [&](Drafts& drafts) {
            if (rows.is_null(row, text_column) && !rows.is_null(row, size_column)) {
                throw Error{ErrorCode::too_large,
                            fmt::format("it has {} bytes", rows.text(row, size_column))};
            }
            add_event_of({.body = rows.text(row, text_column)}, job_.wrap_type, drafts);
        };
        const auto name = [&] { return fmt::format("the row {}", rows.text(row, id_column)); };
        return add_message(batch, job_, add, name, "correct or delete the row");
    }

    /// A row that stayed would be appended again and again.
    void delete_rows() {
        connection_.run("DELETE FROM " + listed_, {keys_});
        if (connection_.run("SELECT 1 FROM " + listed_, {keys_}).size() > 0) {
            throw Error{ErrorCode::denied, "the table keeps the rows that the bridge deletes: a "
                                           "policy, a rule or a trigger prevents it"};
        }
    }

    const Job& job_;
    Connection connection_;
    std::string select_;
    std::string listed_;
    std::string oid_;
    std::string database_;
    std::string keys_; ///< Those of the last batch.
    std::string end_;  ///< The greatest id at the start.
    bool is_locked_ = false;
    bool is_drained_ = false;
};

} // namespace

std::unique_ptr<Source> make_source(const Server& server, const Log& /*log*/, const Feed& /*feed*/,
                                    const Job& job) {
    return std::make_unique<PostgresSource>(server, job);
}

} // namespace feedlog::bridge::postgres
