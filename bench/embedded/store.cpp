#include "embedded/store.hpp"

#include "harness/round.hpp"

#include <feedlog/log.hpp>

#include <fcntl.h>
#include <rocksdb/db.h>
#include <rocksdb/table.h>
#include <sqlite3.h>
#include <unistd.h>

#include <atomic>
#include <fstream>

namespace feedlog::bench {
namespace {

class FeedlogStore final : public IndexedStore {
public:
    explicit FeedlogStore(const Folder& folder) : feed_{Log::open(folder / "log").feed("orders")} {}

    void append(Events events) override { validate_and_append(feed_, events); }

    void read_all(const std::function<void(std::string_view)>& visit) override {
        for (Batch batch = feed_.read(); !batch.empty();
             batch = feed_.read({.after = batch.position()})) {
            for (const auto& event : batch) {
                visit(event.json());
            }
        }
    }

    void read_subject(const std::string& subject,
                      const std::function<void(std::string_view)>& visit) override {
        ReadOptions options{.filter = Filter::any_of("subject", {subject})};
        for (bool has_more = true; has_more;) {
            const Batch batch = feed_.read(options);
            for (const auto& event : batch) {
                visit(event.json());
            }
            options.after = batch.position();
            has_more = batch.cut();
        }
    }

private:
    Feed feed_;
};

class SqliteStore final : public IndexedStore {
public:
    explicit SqliteStore(const Folder& folder) {
        sqlite3* database = nullptr;
        const int status = sqlite3_open_v2(
            (folder / "sqlite").c_str(), &database,
            SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
        database_.reset(database);
        check(status);
        check(sqlite3_exec(database,
                           "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                           "PRAGMA cache_size = -262144; PRAGMA mmap_size = 2000000000;"
                           "CREATE TABLE events (id INTEGER PRIMARY KEY, json BLOB NOT NULL);"
                           "CREATE TABLE cursors (id INTEGER PRIMARY KEY, position INTEGER);"
                           "INSERT INTO cursors VALUES (1, -1)",
                           nullptr, nullptr, nullptr));
        begin_ = prepare("BEGIN");
        insert_ = prepare("INSERT INTO events (json) VALUES (?)");
        commit_ = prepare("COMMIT");
        update_ = prepare("UPDATE cursors SET position = ? WHERE id = 1");
    }

    void index_subjects() {
        check(sqlite3_exec(database_.get(),
                           "ALTER TABLE events ADD COLUMN subject TEXT;"
                           "CREATE INDEX by_subject ON events (subject)",
                           nullptr, nullptr, nullptr));
        insert_ = prepare("INSERT INTO events (json, subject) VALUES (?, ?)");
        select_subject_ = prepare("SELECT json FROM events WHERE subject = ? ORDER BY id");
    }

    void update_row(std::size_t position) {
        sqlite3_bind_int64(update_.get(), 1, static_cast<sqlite3_int64>(position));
        run(update_);
    }

    void append(Events events) override {
        run(begin_);
        for (const auto& event : events) {
            sqlite3_bind_blob64(insert_.get(), 1, event.data(), event.size(), nullptr);
            if (select_subject_) {
                bind_text(insert_, 2, OrdersBySubject::subject_in(event));
            }
            run(insert_);
        }
        run(commit_);
    }

    void read_all(const std::function<void(std::string_view)>& visit) override {
        visit_rows(prepare("SELECT json FROM events ORDER BY id"), visit);
    }

    void read_subject(const std::string& subject,
                      const std::function<void(std::string_view)>& visit) override {
        bind_text(select_subject_, 1, subject);
        visit_rows(select_subject_, visit);
    }

private:
    using Statement = std::shared_ptr<sqlite3_stmt>;

    static void bind_text(const Statement& statement, int place, std::string_view text) {
        sqlite3_bind_text(statement.get(), place, text.data(), static_cast<int>(text.size()),
                          nullptr);
    }

    void visit_rows(const Statement& select,
                    const std::function<void(std::string_view)>& visit) const {
        while (sqlite3_step(select.get()) == SQLITE_ROW) {
            visit({static_cast<const char*>(sqlite3_column_blob(select.get(), 0)),
                   static_cast<std::size_t>(sqlite3_column_bytes(select.get(), 0))});
        }
        check(sqlite3_reset(select.get()));
    }

    void check(int status) const {
        if (status != SQLITE_OK) {
            expect(false, sqlite3_errmsg(database_.get()));
        }
    }

    Statement prepare(const char* text) const {
        sqlite3_stmt* statement = nullptr;
        check(sqlite3_prepare_v2(database_.get(), text, -1, &statement, nullptr));
        return {statement, sqlite3_finalize};
    }

    void run(const Statement& statement) const {
        sqlite3_step(statement.get());
        check(sqlite3_reset(statement.get()));
    }

    std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
    Statement begin_;
    Statement insert_;
    Statement commit_;
    Statement update_;
    Statement select_subject_;
};

class RocksdbStore final : public Store {
public:
    explicit RocksdbStore(const Folder& folder) {
        rocksdb::Options options;
        options.create_if_missing = true;
        options.compression = rocksdb::kNoCompression;
        options.enable_pipelined_write = true;
        rocksdb::BlockBasedTableOptions tables;
        tables.block_cache = rocksdb::NewLRUCache(std::size_t{256} << 20U);
        options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
        rocksdb::DB* database = nullptr;
        check(rocksdb::DB::Open(options, folder / "rocksdb", &database));
        database_.reset(database);
        synced_.sync = true;
    }

    void append(Events events) override {
        rocksdb::WriteBatch batch;
        std::uint64_t id = next_id_.fetch_add(events.size());
        for (const auto& event : events) {
            const std::uint64_t key = htobe64(id++);
            check(batch.Put({reinterpret_cast<const char*>(&key), sizeof key}, event));
        }
        check(database_->Write(synced_, &batch));
    }

    void read_all(const std::function<void(std::string_view)>& visit) override {
        const std::unique_ptr<rocksdb::Iterator> at{database_->NewIterator({})};
        for (at->SeekToFirst(); at->Valid(); at->Next()) {
            visit(at->value().ToStringView());
        }
        check(at->status());
    }

private:
    static void check(const rocksdb::Status& status) {
        if (!status.ok()) {
            expect(false, status.ToString());
        }
    }

    std::unique_ptr<rocksdb::DB> database_;
    rocksdb::WriteOptions synced_;
    std::atomic<std::uint64_t> next_id_ = 0;
};

class PlainFile final : public Store {
public:
    explicit PlainFile(const Folder& folder)
        : path_{folder / "plain"}, file_{::open(path_.c_str(), O_WRONLY | O_CREAT, 0600)} {}
    PlainFile(const PlainFile&) = delete;
    PlainFile& operator=(const PlainFile&) = delete;
    ~PlainFile() override { ::close(file_); }

    void append(Events events) override {
        lines_.clear();
        for (const auto& event : events) {
            lines_.append(event).push_back('\n');
        }
        expect(::write(file_, lines_.data(), lines_.size()) == std::ssize(lines_) &&
                   ::fdatasync(file_) == 0,
               "a write failed");
    }

    void read_all(const std::function<void(std::string_view)>& visit) override {
        std::ifstream file{path_};
        for (std::string line; std::getline(file, line);) {
            visit(line);
        }
    }

private:
    std::filesystem::path path_;
    int file_;
    std::string lines_;
};

} // namespace

std::unique_ptr<Store> open_feedlog(const Folder& folder) {
    return std::make_unique<FeedlogStore>(folder);
}

std::unique_ptr<IndexedStore> open_indexed_feedlog(const Folder& folder) {
    return std::make_unique<FeedlogStore>(folder);
}

std::unique_ptr<IndexedStore> open_indexed_sqlite(const Folder& folder) {
    auto store = std::make_unique<SqliteStore>(folder);
    store->index_subjects();
    return store;
}

std::unique_ptr<Store> open_rocksdb(const Folder& folder) {
    return std::make_unique<RocksdbStore>(folder);
}

std::unique_ptr<Store> open_sqlite(const Folder& folder) {
    return std::make_unique<SqliteStore>(folder);
}

std::function<void(std::size_t)> sqlite_row_updater(const Folder& folder) {
    return std::bind_front(&SqliteStore::update_row, std::make_shared<SqliteStore>(folder));
}

std::unique_ptr<Store> open_plain_file(const Folder& folder) {
    return std::make_unique<PlainFile>(folder);
}

AppendResult validate_and_append(const Feed& feed, Events events) {
    thread_local Drafts drafts;
    drafts.clear();
    for (const auto& event : events) {
        drafts.add_json(event);
    }
    return feed.append(drafts);
}

} // namespace feedlog::bench
