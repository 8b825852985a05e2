#include "internal/forking.hpp"
#include "maintenance/file_check.hpp"
#include "maintenance/upkeep.hpp"
#include "scheduling/delivery.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "store/open_log.hpp"
#include "tables/lookup.hpp"

#include <feedlog/files.hpp>
#include <feedlog/log.hpp>
#include <feedlog/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <unistd.h>

#include <cstdlib>

namespace feedlog {

namespace {

void check_cap(std::optional<std::uint64_t> bytes) {
    if (bytes && *bytes < least_file_cap_bytes) {
        throw Error{ErrorCode::invalid_argument, "a file's size cap must be at least " +
                                                     format_size(least_file_cap_bytes) + ", not " +
                                                     format_size(*bytes)};
    }
}

std::shared_ptr<OpenLog> open_log(const std::filesystem::path& path, OpenOptions options,
                                  std::shared_ptr<void> temporary_folder) {
    check_cap(options.max_file_bytes);
    return std::make_shared<OpenLog>(path, std::move(options), std::move(temporary_folder));
}

/// A new folder that is removed when the result is released.
std::shared_ptr<std::filesystem::path> make_temporary_folder() {
    std::error_code failure;
    std::string name = std::filesystem::temp_directory_path(failure) / "feedlog-XXXXXX";
    if (failure || ::mkdtemp(name.data()) == nullptr) {
        throw system_failure(failure ? failure.value() : errno, "create the temporary folder",
                             name);
    }
    return {new std::filesystem::path{name},
            [creator = this_process()](std::filesystem::path* path) {
                const std::unique_ptr<std::filesystem::path> owner{path};
                if (std::error_code ignored; creator == this_process()) {
                    std::filesystem::remove_all(*path, ignored);
                }
            }};
}

} // namespace

std::string_view to_string(Durability durability) {
    return durability == Durability::disk ? "disk" : "process";
}

Log::Log(std::shared_ptr<OpenLog> log) : log_{std::move(log)} {
    if (const auto cap = log_->options().max_file_bytes) {
        set_max_file_bytes(cap);
    }
    if (log_->options().upkeep && log_->options().access != Access::read) {
        log_->start(keep_up);
    }
    if (log_->options().background_check) {
        log_->start(keep_checking);
    }
    if (log_->delivers()) {
        deliver_first_step(*log_);
        log_->start(keep_delivering);
    }
}

Log Log::open(const std::filesystem::path& path, OpenOptions options) {
    return Log{open_log(path, std::move(options), nullptr)};
}

Log Log::temporary(OpenOptions options) {
    options.durability = options.durability.value_or(Durability::process);
    const auto folder = make_temporary_folder();
    return Log{open_log(*folder / "temporary.feedlog", std::move(options), folder)};
}

Feed Log::feed(std::string_view name) const {
    check_name("feed", name);
    return {log_, std::string{name}};
}

std::vector<FeedInfo> Log::feeds(const ListOptions& options) const {
    if (!options.after.empty()) {
        check_name("feed", options.after);
    }
    const Time time = now();
    const Txn transaction = log_->read();
    std::vector<FeedInfo> feeds;
    const std::string from = keys::just_after(keys::marker(options.after));
    walk_all(transaction, keys::marker_table, from, [&](Record record) {
        if (feeds.size() < options.limit) {
            feeds.push_back(TipMarker::decode(record).info(time));
        }
        return feeds.size() < options.limit;
    });
    check_no_feed_is_hidden(transaction);
    return feeds;
}

Leases Log::leases() const {
    return Leases{log_};
}

Cursors Log::cursors() const {
    return Cursors{log_};
}

Tokens Log::tokens() const {
    return Tokens{log_};
}

std::string to_json(const LogInfo& info) {
    return boost::json::serialize(
        boost::json::object{{"uuid", info.uuid},
                            {"formatVersion", info.format_version},
                            {"bytes", info.file_bytes},
                            {"diskBytes", info.disk_bytes},
                            {"freeBytes", info.free_bytes},
                            {"erasureUnfinished", info.erasure_unfinished},
                            {"durability", to_string(info.durability)},
                            {"maxFileBytes", boost::json::value_from(info.max_file_bytes)}});
}

LogInfo Log::info() const {
    const Txn transaction = log_->read();
    const auto record = FileRecord::read(transaction, path());
    const std::uint64_t file_bytes = log_->store().file().descriptor().size();
    const std::uint64_t taken = transaction.live_bytes() + reserve_bytes(transaction.live_bytes());
    return {.format_version = record.version,
            .uuid = record.uuid_text(),
            .durability = record.durability,
            .max_file_bytes = record.max_file_bytes,
            .file_bytes = file_bytes,
            .free_bytes = file_bytes - std::min(file_bytes, taken),
            .disk_bytes = log_->store().file().descriptor().disk_bytes(),
            .erasure_unfinished = ScrubRecord::read(transaction).is_due()};
}

std::string to_json(const Verdict& verdict) {
    boost::json::array damage;
    for (const Damage& piece : verdict.damage) {
        damage.push_back(boost::json::parse(to_json(piece)));
    }
    boost::json::array notes;
    for (const std::string& note : verdict.notes) {
        notes.emplace_back(printable(note));
    }
    return boost::json::serialize(boost::json::object{{"sound", damage.empty()},
                                                      {"feeds", verdict.feeds},
                                                      {"events", verdict.events},
                                                      {"damage", damage},
                                                      {"notes", notes}});
}

std::string to_json(const Damage& damage) {
    const auto text_of = [](std::optional<Id> id) {
        return id ? boost::json::value(to_string(*id)) : nullptr;
    };
    return boost::json::serialize(boost::json::object{
        {"message", printable(damage.message)},
        {"feed", damage.feed.empty() ? nullptr : boost::json::value(damage.feed)},
        {"after", text_of(damage.after)},
        {"through", text_of(damage.through)}});
}

std::vector<Damage> Log::damage() const {
    return log_->store().known_damage().list(log_->read());
}

const std::filesystem::path& Log::path() const noexcept {
    return log_->store().file().path();
}

Time Log::now() const {
    return log_->now();
}

void Log::set_max_file_bytes(std::optional<std::uint64_t> bytes) const {
    check_cap(bytes);
    log_->write([&](WriteContext& write) {
        auto record = FileRecord::read(write.transaction(), path());
        if (std::exchange(record.max_file_bytes, bytes) != bytes) {
            // Only a checkpoint can fit the journal to the new cap.
            write.transaction().spill();
            write.space().set_next_cap(bytes);
            save(write.transaction(), keys::file, record);
        }
    });
}

void Log::check_writable() const {
    log_->write([&](WriteContext& write) {
        write.space().check_room();
        save(write.transaction(), keys::file, FileRecord::read(write.transaction(), path()));
    });
}

std::optional<Time> Log::deliver() const {
    return deliver_due(*log_);
}

std::optional<Time> Log::maintain() const {
    std::optional<Time> delivery;
    try {
        delivery = deliver();
    } catch (const Error&) {
        // Retention may free the room that a delivery lacks.
        feedlog::maintain(*log_);
        delivery = deliver();
    }
    const auto upkeep = feedlog::maintain(*log_);
    log_->checkpoint();
    return delivery && (!upkeep || delivery < upkeep) ? delivery : upkeep;
}

} // namespace feedlog
