// Salvages, verifies, reads, changes and repairs a damaged log.

#include "damaged_sample.hpp"
#include "internal/id_order.hpp"
#include "target.hpp"

#include <feedlog/files.hpp>

#include <fstream>
#include <set>

namespace feedlog::fuzz {
namespace {

/// Returns false if the work fails with one of these codes. Any other error is a finding.
bool succeeds_but_for(std::initializer_list<ErrorCode> codes, const std::function<void()>& work) {
    const auto result = unless_refused(codes, [&] {
        work();
        return true;
    });
    return result.has_value();
}

/// The same for work that starts with the file, which may no longer look like a log.
bool opens(const std::function<void()>& work) {
    return succeeds_but_for({ErrorCode::damaged, ErrorCode::unsupported_format}, work);
}

bool has_event(const EventsByFeed& all, const std::string& feed, Id id, const std::string& json) {
    return std::ranges::any_of(all, [&](const auto& one) {
        const auto event = one.second.find(id);
        return (one.first == feed || !all.contains(feed)) && event != one.second.end() &&
               event->second == json;
    });
}

void require_were_appended(const std::string& feed, const EventsById& found) {
    const SampleFile& sample = SampleFile::get();
    for (const auto& [id, json] : found) {
        require(has_event(sample.when_crashed, feed, id, json) ||
                    has_event(sample.removed, feed, id, json),
                "each event is one that was appended, and was not erased");
    }
}

class FileTrial {
public:
    explicit FileTrial(std::string_view input) : damaged_{input} {
        std::ofstream{path_, std::ios::binary} << damaged_.bytes;
    }

    void run() {
        check_salvage();
        opens([&] { is_reported_ = !verify(path_).damage.empty(); });
        std::optional<Log> log;
        if (!opens([&] { log = Log::open(path_, sample_options(Access::write)); })) {
            require(is_reported_, "a file that is said to be sound opens");
            return;
        }
        check_reads(*log);
        check_state(*log);
        change(*log);
        const bool is_repaired = check_repair(*log);
        log.reset();
        check_nothing_more_is_lost(is_repaired);
        require(std::filesystem::file_size(path_) < 16 * SampleFile::get().closed.size(),
                "damage does not make the file grow much");
    }

private:
    static std::filesystem::path folder() {
        static const Log has_folder = Log::temporary({.upkeep = false});
        return has_folder.path().parent_path();
    }

    /// Only other pages expose a stale one, so a second fault can leave it unnoticed.
    bool may_be_an_earlier_state() const {
        return damaged_.has_stale_page && damaged_.harmed_pages > 1;
    }

    /// Returns nothing if too little of the file is left.
    std::optional<Verdict> salvage_anew() const {
        std::filesystem::remove(copy_);
        return unless_refused({ErrorCode::unsupported_format},
                              [&] { return salvage(path_, copy_); });
    }

    void check_salvage() const {
        const auto verdict = salvage_anew();
        if (!verdict) {
            return;
        }
        require(verify(copy_).damage.empty(), "a salvage is sound");
        const Log copy = Log::open(copy_, sample_options(Access::read));
        const EventsByFeed salvaged = events_in(copy);
        const bool is_confirmed = std::ranges::none_of(
            verdict->notes, [](const auto& note) { return note.ends_with("unconfirmed"); });
        for (const auto& [feed, events] : salvaged) {
            if (is_confirmed) {
                require_were_appended(feed, events);
            }
        }
        for (const auto& [feed, events] : *damaged_.events) {
            const auto found = salvaged.find(feed);
            for (const auto& [id, json] : events) {
                if (may_be_an_earlier_state() ||
                    (found != salvaged.end() && found->second.contains(id))) {
                    continue;
                }
                require(!verdict->damage.empty(), "a salvage reports each loss");
                require(found == salvaged.end() ||
                            copy.feed(feed).read({.after = predecessor(id), .limit = 1}).gap(),
                        "a salvage marks each loss as a gap");
            }
        }
    }

    /// Runs work that may meet damage only if `verify` has reported some.
    bool attempt(const std::function<void()>& work) const {
        const bool has_worked =
            may_be_an_earlier_state()
                ? succeeds_but_for({ErrorCode::damaged, ErrorCode::not_found}, work)
                : succeeds_but_for({ErrorCode::damaged}, work);
        require(has_worked || is_reported_, "all works in a file that is said to be sound");
        return has_worked;
    }

    void check_reads(const Log& log) {
        for (const auto& [feed, events] : *damaged_.events) {
            for (const Filter& filter : {Filter{}, of_subject_}) {
                EventsById found;
                if (!attempt([&] { found = events_in(log.feed(feed), filter); })) {
                    continue;
                }
                require_were_appended(feed, found);
                require(may_be_an_earlier_state() ||
                            std::ranges::all_of(events,
                                                [&](const auto& event) {
                                                    return found.contains(event.first) ||
                                                           !filter.matches(event.second);
                                                }),
                        "a read leaves out no event");
                kept_[feed].merge(found);
            }
        }
    }

    /// A stale leaf can take anything but events back unseen.
    void check_state(const Log& log) const {
        const std::vector<std::string> state = state_of(log);
        for (std::size_t read = 0; !damaged_.has_stale_page && read < state.size(); ++read) {
            require(state[read] == SampleFile::get().state[read] ||
                        (is_reported_ && (state[read] == "damaged" || damaged_.has_garbled_record)),
                    "each record is right, or is reported as damaged");
        }
    }

    void change(const Log& log) {
        for (const std::string feed : {"orders", "small-5", "new"}) {
            attempt([&] {
                const std::string data = '"' + std::string(feed == "new" ? 40'000 : 9, 'x') + '"';
                kept_[feed][log.feed(feed).append({.type = "t", .data = data})];
            });
        }
        const Feed orders = log.feed("orders");
        attempt([&] { log.cursors().save(orders.key(), "cursor-9", orders.tip(), {}); });
        succeeds_but_for({ErrorCode::not_found}, [&] {
            attempt([&] { log.feed("indexed").group("ordered").claim({.limit = 5}); });
        });
        for (const std::string feed : {"indexed", "compressed", "erased"}) {
            kept_.erase(feed);
        }
        attempt([&] { log.feed("indexed").trim({.keep = 3}); });
        attempt([&] {
            if (log.feed("compressed").drop()) {
                note_erased("compressed", {});
            }
        });
        attempt([&] {
            log.feed("erased").erase({.subject = "s1"});
            note_erased("erased", of_subject_);
        });
        attempt([&] { log.maintain(); });
    }

    void note_erased(const std::string& feed, const Filter& filter) {
        for (const auto& [id, json] : damaged_.events->at(feed)) {
            if (filter.matches(json) && !may_be_an_earlier_state()) {
                erased_.insert(id);
            }
        }
    }

    /// Returns whether the repair says that the file is sound.
    bool check_repair(const Log& log) const {
        bool is_sound = false;
        attempt([&] { is_sound = repair(log).damage.empty(); });
        require(is_sound || is_reported_, "changes leave a sound file sound");
        return is_sound;
    }

    /// What could be read before the changes is still there, and so is what they appended. What
    /// they erased is gone.
    void check_nothing_more_is_lost(bool is_repaired) const {
        if (!is_repaired && !salvage_anew()) {
            require(kept_.empty(), "a file that could be read can be salvaged");
            return;
        }
        std::set<Id> ids;
        for (const auto& [feed, events] :
             events_in(Log::open(is_repaired ? path_ : copy_, sample_options(Access::read)))) {
            for (const auto& [id, json] : events) {
                require(!erased_.contains(id), "an erased event does not come back");
                ids.insert(id);
            }
        }
        for (const auto& [feed, events] : kept_) {
            for (const auto& [id, json] : events) {
                require(ids.contains(id), "changes to a damaged file lose no more events");
            }
        }
    }

    const DamagedSample damaged_;
    const std::filesystem::path path_ = folder() / "damaged";
    const std::filesystem::path copy_ = folder() / "salvaged";
    const Filter of_subject_ = Filter::any_of("subject", {"s1"});
    std::set<Id> erased_;     ///< By the changes that succeeded.
    bool is_reported_ = true; ///< Whether `verify` has found damage.
    EventsByFeed kept_;       ///< Events that were read or appended, and that no change removes.
};

} // namespace

void files(std::string_view input) {
    FileTrial{input}.run();
}

} // namespace feedlog::fuzz
