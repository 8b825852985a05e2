// Does the same random operations to a log and to the model, and compares all that they answer.

#include "engine/model/chooser.hpp"
#include "engine/model/show.hpp"
#include "store/open_log.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "tables/retention.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::model {
namespace {

using namespace std::chrono_literals;

std::string outcome(const auto& operation) {
    try {
        return show(operation());
    } catch (const Error& error) {
        return "error " + std::string{to_string(error.code())};
    }
}

Drafts drafts_of(const Append& request) {
    Drafts drafts{{.keep_ids = request.imports()}};
    for (const Entry& entry : request.entries) {
        drafts.add_json(request.imports() ? entry.json()
                                          : '{' + entry.content->members.substr(1) + '}');
    }
    return drafts;
}

class Driver {
public:
    explicit Driver(std::uint64_t seed) : choose_{seed, model_} { open(); }

    void step() {
        using Weighted = std::pair<std::uint64_t, void (Driver::*)()>;
        static constexpr std::array operations{
            Weighted{300, &Driver::append},       Weighted{40, &Driver::transact},
            Weighted{250, &Driver::read},         Weighted{50, &Driver::get},
            Weighted{25, &Driver::trim},          Weighted{25, &Driver::configure},
            Weighted{25, &Driver::maintain},      Weighted{20, &Driver::compact},
            Weighted{30, &Driver::erase},         Weighted{70, &Driver::save_cursor},
            Weighted{20, &Driver::retire},        Weighted{30, &Driver::list_cursors},
            Weighted{6, &Driver::drop},           Weighted{100, &Driver::jump},
            Weighted{4, &Driver::reopen},         Weighted{3, &Driver::audit},
            Weighted{90, &Driver::schedule},      Weighted{20, &Driver::cancel},
            Weighted{40, &Driver::deliver},       Weighted{20, &Driver::list_scheduled},
            Weighted{3, &Driver::take_backup},    Weighted{2, &Driver::restore},
            Weighted{3, &Driver::append_in_bulk}, Weighted{2, &Driver::append_under_wrong_clock}};
        std::uint64_t total = 0;
        for (const auto& [weight, operation] : operations) {
            total += weight;
        }
        const auto* chosen = operations.begin();
        for (auto ticket = choose_.below(total); ticket >= chosen->first; ++chosen) {
            ticket -= chosen->first;
        }
        ++steps_;
        name_ = choose_.feed();
        const auto before = model_removals();
        (this->*chosen->second)();
        finish_large_trims(before);
        agree([&] { return feed().info(); }, [&] { return model_.info(name_); });
    }

    void audit() {
        note("audit");
        std::vector<FeedInfo> infos;
        for (const auto& [name, life] : model_.feeds()) {
            name_ = name;
            infos.push_back(model_.info(name));
            compare_read({.limit = SIZE_MAX, .max_bytes = SIZE_MAX}, [](auto&) { return true; });
            list_cursors();
            list_scheduled();
        }
        expect(show(log_->feeds()), show(infos));
        for (const Damage& damage : verify(path_).damage) {
            expect(damage.message, "no damage");
        }
    }

    /// How many reads and conditions have named subjects of a feed that had an index.
    std::size_t indexed_searches() const { return indexed_searches_; }

private:
    Feed feed() const { return log_->feed(name_); }

    /// How many events have left each feed of the model.
    std::map<std::string, std::uint64_t> model_removals() const {
        std::map<std::string, std::uint64_t> removals;
        for (const auto& [name, life] : model_.feeds()) {
            const FeedInfo info = model_.info(name);
            removals[name] = info.appended - info.count;
        }
        return removals;
    }

    /// An append's commit trims a bounded number of segments and leaves the rest to upkeep, while
    /// the model trims all. A segment may hold a single event.
    void finish_large_trims(std::map<std::string, std::uint64_t> before) const {
        for (const auto& [name, in_model] : model_removals()) {
            const FeedInfo info = log_->feed(name).info();
            if (const std::uint64_t in_log = info.appended - info.count;
                in_log >= before[name] + segments_per_step && in_log < in_model) {
                log_->feed(name).patch_settings("{}");
            }
        }
    }

    void open() {
        log_ =
            Log::open(path_, {.durability = Durability::process, .upkeep = false, .clock = clock_});
    }

    void note(const std::string& step) {
        trail_.push_back(fmt::format("{} at {} on {}: {}\n", steps_, show(clock_()), name_, step));
        if (trail_.size() > 25) {
            trail_.pop_front();
        }
    }

    void expect(const std::string& actual, const std::string& expected) const {
        if (actual != expected) {
            const auto same = std::ranges::mismatch(actual, expected).in1 - actual.begin();
            const auto from = static_cast<std::size_t>(std::max(same - 200, 0L));
            FAIL(fmt::format("{}log:   {}\nmodel: {}",
                             show(std::vector(trail_.begin(), trail_.end())),
                             actual.substr(from, 500), expected.substr(from, 500)));
        }
    }

    void agree(const auto& on_log, const auto& on_model) const {
        expect(outcome(on_log), outcome(on_model));
    }

    void count_if_indexed(const Choice& choice) {
        const auto marker = TipMarker::find(OpenLog::of(*log_).read(), name_);
        indexed_searches_ +=
            marker && marker->index.through != Id{} && !choice.subjects.empty() ? 1U : 0U;
    }

    void append() { send(choose_.append(clock_())); }
    void append_in_bulk() { send(choose_.bulk(name_)); }

    void send(const Append& request) {
        name_ = request.feed;
        count_if_indexed(request.conflicting);
        note(show(request));
        agree([&] { return feed().append(drafts_of(request), request.options()); },
              [&] { return model_.append(request); });
    }

    std::optional<std::uint64_t> version_for(const Advance& advance) {
        const auto cursor = log_->cursors().load(log_->feed(advance.feed).key(), advance.consumer);
        if (advance.stale) {
            return cursor ? cursor->version - 1 : last_version_ + 1;
        }
        return choose_.one_in(3) ? std::nullopt : std::optional{cursor ? cursor->version : 0};
    }

    void check_version(const Cursor& saved) {
        expect(saved.version > last_version_ ? "rises" : "repeats", "rises");
        last_version_ = saved.version;
    }

    void transact() {
        Transaction transaction;
        std::vector<Advance> advances;
        std::vector<Append> appends;
        note("transaction");
        if (choose_.one_in(2)) {
            const Advance& advance = advances.emplace_back(choose_.advance());
            note("  " + show(advance));
            transaction.advance(log_->feed(advance.feed).key(), advance.consumer, advance.position,
                                version_for(advance));
        }
        for (auto count = choose_.below(4); count > 0; --count) {
            const Append& request = appends.emplace_back(choose_.append(clock_()));
            note("  " + show(request));
            transaction.append(log_->feed(request.feed), drafts_of(request), request.options());
        }
        const auto commit = [&] {
            const auto done = log_->commit(transaction);
            return done ? std::optional{done->appends} : std::nullopt;
        };
        agree(commit, [&] { return model_.commit(advances, appends); });
    }

    void compare_read(const ReadOptions& options, const Test& matches) const {
        const auto read = [&] {
            const Batch batch = feed().read(options);
            Id position = batch.position().id().value();
            const bool goes_back = position < options.after.id() && !batch.rewound();
            expect(goes_back ? "goes back" : "goes on", "goes on");
            // A batch that ends before an expired tombstone may pass events that do not match.
            if (batch.cut() && !batch.empty() &&
                position < feed().info().tombstones_expired_through) {
                const Id last = batch[batch.size() - 1].id();
                const auto next_after = [&](Id id) {
                    return model_.read(name_, {.after = id, .limit = 1}, matches).json;
                };
                position = next_after(position) == next_after(last) ? last : position;
            }
            // A read that is not cut may stand anywhere past its end.
            position = (options.before || options.until) && !batch.cut() ? greatest_id : position;
            return Page{std::string{batch.json()}, std::min(position, batch.tip().value()),
                        batch.gap(), batch.cut(), batch.rewound()};
        };
        agree(read, [&] { return model_.read(name_, options, matches); });
    }

    void read() {
        ReadOptions options{.limit = 1 + choose_.below(choose_.one_in(4) ? 200 : 8)};
        options.max_bytes = choose_.one_in(4) ? choose_.below(3000) : options.max_bytes;
        if (choose_.one_in(3)) {
            options.since = choose_.one_in(2) ? std::optional{choose_.time(name_)} : std::nullopt;
            options.last = choose_.one_in(2) ? std::optional{choose_.below(40)} : std::nullopt;
        } else {
            options.after = choose_.position(name_);
        }
        if (options.after.is_oldest() && choose_.one_in(2)) {
            options.before = choose_.one_in(4) ? std::nullopt : std::optional{choose_.id(name_)};
            options.until = choose_.one_in(3) ? std::optional{choose_.time(name_)} : std::nullopt;
        }
        const Choice choice = choose_.choice();
        options.filter = Filter::any_of("subject", choice.subjects) && choice.type_filter();
        count_if_indexed(choice);
        note(fmt::format("read after {} since {} last {} before {} until {} limit {} bytes {} {}",
                         to_string(options.after), show(options.since), show(options.last),
                         show(options.before), show(options.until), options.limit,
                         options.max_bytes, show(choice)));
        compare_read(options, choice);
    }

    void get() {
        const Id id = choose_.id(name_);
        note("get " + show(id));
        const auto get = [&] {
            const auto event = feed().get(id);
            return event ? std::optional<std::string>{event->json()} : std::nullopt;
        };
        agree(get, [&] { return model_.get(name_, id); });
    }

    void trim() {
        TrimOptions options{.dry_run = choose_.one_in(4)};
        if (choose_.one_in(3)) {
            options.through = choose_.id(name_);
        } else if (choose_.one_in(2)) {
            options.before = choose_.time(name_);
        } else {
            options.keep = choose_.below(100);
        }
        note(fmt::format("trim through {} before {} keep {} dry {}", show(options.through),
                         show(options.before), show(options.keep), options.dry_run));
        agree([&] { return feed().trim(options); }, [&] { return model_.trim(name_, options); });
    }

    void configure() {
        const Settings settings = choose_.settings();
        note("configure " + to_json(settings));
        feed().configure(settings);
        model_.configure(name_, settings);
    }

    void maintain() {
        if (std::ranges::any_of(model_.feeds(), [&](const auto& feed) {
                return feed.second.info.settings.compact ||
                       feed.second.timeline.is_revived(clock_(), latest_);
            })) {
            constexpr Duration longer_than_a_pause = 3s;
            // A delivery starts a pause too.
            do {
                deliver();
                move_clock(latest_ + longer_than_a_pause - clock_());
            } while (model_.has_due());
        }
        note("maintain");
        log_->maintain();
        model_.maintain();
    }

    void compact() {
        const bool dry_run = choose_.one_in(4);
        note(fmt::format("compact dry {}", dry_run));
        agree([&] { return feed().compact({dry_run}); },
              [&] { return model_.compact(name_, dry_run); });
    }

    void erase() {
        EraseOptions options{.dry_run = choose_.one_in(4)};
        std::string type;
        std::vector<Id> ids;
        if (choose_.one_in(6)) {
            type = choose_.type();
            options.filter = Filter::any_of("type", {type});
        } else if (choose_.one_in(2)) {
            options.subject = choose_.subject();
        } else {
            std::generate_n(std::back_inserter(ids), 1 + choose_.below(6),
                            [&] { return choose_.id(name_); });
            options.ids = ids;
        }
        note(fmt::format("erase type {} subject {} ids {} dry {}", type, show(options.subject),
                         show(ids), options.dry_run));
        const auto chosen = [&](const Entry& entry) {
            return entry.content->type == type || entry.content->subject == options.subject ||
                   std::ranges::count(ids, entry.id) > 0;
        };
        const Test never = [](const Entry&) { return false; };
        agree([&] { return feed().erase(options); },
              [&] {
                  return model_.erase_scheduled(name_, options.ids ? never : Test{chosen},
                                                options.dry_run) +
                         model_.erase(name_, chosen, options.dry_run);
              });
    }

    void schedule() {
        Request request{.at = clock_() + choose_.duration() - 1s,
                        .entries = choose_.entries_to_schedule(name_)};
        ScheduleOptions options{.at = request.at};
        if (request.at >= clock_() && choose_.one_in(2)) {
            options = {.in = request.at - clock_()};
        }
        if (choose_.one_in(2)) {
            options.key = choose_.key(name_);
        }
        note(fmt::format("schedule {} for {} key {}", request.entries.size(), show(request.at),
                         show(options.key)));
        const std::string answer = outcome([&] {
            const Scheduled made = feed().schedule(drafts_of({name_, request.entries}), options);
            request.key = made.key;
            return made;
        });
        request.key = options.key.value_or(request.key);
        expect(answer, outcome([&] { return model_.schedule(name_, request); }));
    }

    void cancel() {
        const std::string key = choose_.key(name_);
        note("cancel " + key);
        agree([&] { return feed().cancel(key); }, [&] { return model_.cancel(name_, key); });
    }

    void deliver() {
        note("deliver");
        agree([&] { return log_->deliver(); }, [&] { return model_.deliver(); });
    }

    void list_scheduled() {
        note("list scheduled");
        const auto list = [&] {
            std::vector<Scheduled> all;
            for (std::optional<std::string> after = ""; after;) {
                const auto page =
                    feed().scheduled({.after = *after, .limit = 1 + choose_.below(9)});
                all.insert(all.end(), page.requests.begin(), page.requests.end());
                after = page.next;
            }
            return all;
        };
        agree(list, [&] { return model_.scheduled(name_); });
    }

    void save_cursor() {
        const Advance advance = choose_.advance();
        name_ = advance.feed;
        note(show(advance));
        const auto save = [&] {
            const auto saved = log_->cursors().save(feed().key(), advance.consumer,
                                                    advance.position, version_for(advance));
            if (saved) {
                check_version(*saved);
            }
            return saved.has_value();
        };
        agree(save, [&] { return model_.save_cursor(advance); });
    }

    void retire() {
        const std::string consumer = choose_.consumer();
        note("retire " + consumer);
        agree([&] { return log_->cursors().remove(feed().key(), consumer); },
              [&] { return model_.remove_cursor(name_, consumer); });
    }

    void list_cursors() {
        note("list cursors");
        agree([&] { return log_->cursors().list(feed().key()); },
              [&] { return model_.cursors(name_); });
    }

    void drop() {
        note("drop");
        agree([&] { return feed().drop(); }, [&] { return model_.drop(name_); });
    }

    void move_clock(Duration step) {
        clock_.advance(step);
        latest_ = std::max(latest_, clock_());
        model_.set_time(clock_());
    }

    void jump() {
        const Duration step = choose_.one_in(12) ? choose_.duration() : 500ms;
        move_clock(choose_.one_in(5) ? -step : step);
    }

    void append_under_wrong_clock() {
        const Duration step = choose_.one_in(2) ? 1h : -1h;
        note(fmt::format("the clock is wrong by {} ms", step.count()));
        move_clock(step);
        const auto before = model_removals();
        append();
        finish_large_trims(before);
        move_clock(-step);
    }

    void take_backup() {
        note("backup");
        std::filesystem::remove(scratch_ / "backup");
        backup(*log_, scratch_ / "backup");
        backed_up_ = model_;
    }

    void restore() {
        if (!backed_up_) {
            return;
        }
        note("restore");
        log_.reset();
        test::write_file(path_, test::read_file(scratch_ / "backup"));
        open();
        model_ = *backed_up_;
        model_.restore();
        model_.set_time(clock_());
        last_version_ = 0;
    }

    void reopen() {
        const bool shrinking = choose_.one_in(3);
        const bool killed = choose_.one_in(2);
        note(std::string{killed ? "kill and " : ""} + (shrinking ? "shrink" : "reopen"));
        // A close empties the journal, and a kill leaves the file as it is.
        const std::string at_kill = killed ? test::read_file(path_) : "";
        log_.reset();
        if (killed) {
            test::write_file(path_, at_kill);
        }
        if (shrinking) {
            shrink(path_);
        }
        open();
    }

    test::Scratch scratch_;
    std::string path_ = scratch_ / "log";
    test::ManualClock clock_;
    Time latest_ = clock_();
    Model model_{clock_()};
    std::optional<Model> backed_up_;
    Chooser choose_;
    std::optional<Log> log_;
    std::string name_; ///< The feed of this step.
    std::uint64_t last_version_ = 0;
    std::size_t steps_ = 0;
    std::size_t indexed_searches_ = 0;
    std::deque<std::string> trail_;
};

} // namespace

// Each run starts afresh from a seed of its own, so that a failure replays in moments.
TEST_CASE("random operations give what a model in memory gives", "[soak][model]") {
    constexpr std::size_t steps_per_run = 5000;
    const std::size_t runs = test::rounds(4, 200);
    std::size_t indexed_searches = 0;
    for (std::size_t run = 0; run < runs; ++run) {
        INFO("SEED=" << test::seed() + run);
        Driver driver{test::seed() + run};
        for (std::size_t step = 0; step < steps_per_run; ++step) {
            driver.step();
        }
        REQUIRE_NOTHROW(driver.audit());
        indexed_searches += driver.indexed_searches();
    }
    CHECK(indexed_searches > 50 * runs);
    fmt::print("model: {} steps in {} runs from seed {}, with {} indexed searches\n",
               runs * steps_per_run, runs, test::seed(), indexed_searches);
}

} // namespace feedlog::model
