// Inserts events into a table. One statement inserts a batch and moves the feed's row in the table
// `feedlog_positions`, and only if that row holds the expected position. So a late or repeated
// batch inserts nothing.

#include "postgres/connection.hpp"

#include <feedlog/transit.hpp>

#include <fmt/format.h>

namespace feedlog::bridge::postgres {
namespace {

/// A `regclass` follows its table through a rename and a dump, and differs for a table that was
/// created anew.
constexpr std::string_view positions_definition = R"(
    CREATE TABLE {} (
        target regclass, log text, feed text, position text NOT NULL DEFAULT '',
        PRIMARY KEY (target, log, feed)))";

constexpr std::string_view insert_statement = R"(
    WITH moved AS (
        UPDATE {0} SET position = $5
        WHERE (target, log, feed, position) = ($1::regclass, $2, $3, $4) RETURNING 1
    ), inserted AS (
        INSERT INTO {1} (event)
        SELECT event FROM moved, json_array_elements($6::json) WITH ORDINALITY AS batch(event, n)
        ORDER BY n
    )
    SELECT 1 FROM moved)";

class PostgresSink final : public Sink {
public:
    PostgresSink(const Server& server, const Feed& feed, const Job& job)
        : job_{job}, feed_{feed}, origin_{feed.key()}, connection_{server, job.abandon},
          positions_{connection_.schema() + ".feedlog_positions"},
          insert_{fmt::format(insert_statement, positions_, connection_.table())} {
        create_positions();
        // This fails if the table does not suit, which a failure later would blame on an event.
        connection_.run("EXPLAIN " + insert_, parameters_with({"", "", "[]"}));
    }

    Position resume(const Position& known, Time /*saved_at*/) override {
        // The update waits for a batch that an earlier connection has left under way.
        const Rows row = connection_.run(
            fmt::format("INSERT INTO {} (target, log, feed) VALUES ($1::regclass, $2, $3) "
                        "ON CONFLICT (target, log, feed) DO UPDATE SET feed = excluded.feed "
                        "RETURNING position",
                        positions_),
            parameters_with({}));
        position_ = row.text();
        if (!job_.after.empty() && Id::try_parse(position_) < Id::parse(job_.after)) {
            insert("[]", Id::parse(job_.after));
        }
        if (position_.empty()) {
            return {};
        }
        const Id sent = Id::parse(position_);
        check_skips_nothing(feed_, known, sent, "table");
        return sent;
    }

    /// Postgres does not say which row it refuses, so the batch is halved until it is one event.
    void store(const Batch& batch, Position& stored) override {
        for (std::size_t count = batch.size();; count /= 2) {
            try {
                insert(array_of(batch, count), batch[count - 1].id());
                stored = batch[count - 1].id();
                return;
            } catch (const Error& refusal) {
                if (refusal.code() != ErrorCode::invalid_event) {
                    throw;
                }
                if (count == 1) {
                    throw Error{refusal.code(),
                                fmt::format("the table refuses the event {0}. {1}. Change the "
                                            "table, or pass over the event with --after {0}",
                                            to_string(batch[0].id()), refusal.what())};
                }
            }
        }
    }

private:
    /// A user who may not create tables can use one that is there.
    void create_positions() {
        const auto is_missing = [&] {
            return connection_.run("SELECT to_regclass($1)", {positions_}).is_null(0, 0);
        };
        try {
            if (is_missing()) {
                connection_.run(fmt::format(positions_definition, positions_));
            }
        } catch (const Error& failure) {
            // Another bridge may have created it just now.
            if (is_missing()) {
                throw Error{failure.code(), "cannot create " + positions_ + ". " + failure.what()};
            }
        }
    }

    /// The key of the feed's position, and then `more`.
    std::vector<std::string> parameters_with(std::vector<std::string> more) const {
        more.insert(more.begin(), {connection_.table(), feed_.key().place, feed_.name()});
        return more;
    }

    std::string array_of(const Batch& batch, std::size_t count) const {
        std::string events = "[";
        for (std::size_t index = 0; index < count; ++index) {
            events += origin_.mark(batch[index]) + ',';
        }
        events.back() = ']';
        return events;
    }

    void insert(const std::string& events, Id through) {
        const std::string next = to_string(through);
        if (connection_.run(insert_, parameters_with({position_, next, events})).size() == 0) {
            throw StreamChanged{"another bridge sends this feed to this table"};
        }
        position_ = next;
    }

    const Job& job_;
    const Feed& feed_;
    Origin origin_;
    Connection connection_;
    std::string positions_;
    std::string insert_;
    std::string position_; ///< As the table of positions has it.
};

} // namespace

std::unique_ptr<Sink> make_sink(const Server& server, const Feed& feed, const Job& job) {
    return std::make_unique<PostgresSink>(server, feed, job);
}

} // namespace feedlog::bridge::postgres
