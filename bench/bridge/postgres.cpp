#include "brokers/postgres.hpp"

#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bench {
namespace {

Figures insert_bare(const Source& source, const test::Postgres& postgres) {
    std::vector<std::string> arrays((source.batch.size() + pipeline - 1) / pipeline);
    for (std::size_t index = 0; index < source.batch.size(); ++index) {
        arrays[index / pipeline] += index % pipeline == 0 ? '[' : ',';
        arrays[index / pipeline] += source.batch[index].json();
    }
    const test::PostgresClient client = postgres.client();
    const Stopwatch watch;
    for (const std::string& array : arrays) {
        client.ask("INSERT INTO orders (event) SELECT json_array_elements($1)", {array + ']'});
    }
    return source.rate_since(watch);
}

Figures delete_bare(const Source& source, const test::Postgres& postgres) {
    const test::PostgresClient client = postgres.client();
    const Stopwatch watch;
    for (std::size_t left = source.batch.size(); left > 0;) {
        const auto rows =
            client.ask("DELETE FROM orders WHERE id = ANY (ARRAY("
                       "SELECT id FROM orders ORDER BY id LIMIT 1000)) RETURNING event");
        expect(!rows.empty(), "the table lacks rows");
        left -= rows.size();
    }
    return source.rate_since(watch);
}

} // namespace

void compare_postgres() {
    compare_both_ways(
        "postgres", 100'000, [] { return std::make_unique<test::Postgres>(); }, insert_bare,
        delete_bare);
}

} // namespace feedlog::bench
