#pragma once

// What a log should do, as plainly as it can be said: lists in memory, with no segments, markers or
// upkeep queue. It shares only value types with the engine, and fails by throwing the same error
// codes.

#include "engine/model/timeline.hpp"

#include <deque>
#include <map>
#include <memory>

namespace feedlog::model {

/// An event before it has an id. An empty string is absent.
struct Content {
    std::string type{};
    std::string subject{};
    std::string origin{};
    bool tombstone = false;
    std::string members{}; ///< All of the above and the data, as JSON with a comma before each.
};

struct Entry {
    Id id{}; ///< `0-0` in an append that is no import.
    std::shared_ptr<const Content> content{};

    std::string json() const;
};

/// Events of any of these subjects and of this type. What is empty is not tested.
struct Choice {
    std::vector<std::string> subjects{};
    std::string type{};

    bool operator()(const Entry& entry) const;
    Filter type_filter() const { return type.empty() ? Filter{} : Filter::any_of("type", {type}); }
};

struct Append {
    std::string feed{};
    std::vector<Entry> entries{};
    std::optional<Id> if_tip{};
    std::optional<Producer> producer{};
    std::optional<Id> if_none_after{};
    Choice conflicting{};

    AppendOptions options() const;
    bool imports() const { return !entries.empty() && entries.front().id != Id{}; }
};

struct Advance {
    std::string feed{};
    std::string consumer{};
    Position position{};
    bool stale = false; ///< It names a version that the cursor does not have.
};

/// A scheduled batch.
struct Request {
    std::string key{};
    Time at{};
    std::vector<Entry> entries{};
    std::uint64_t turn = 0; ///< In the order of acceptance, across all feeds.
};

struct Page {
    std::string json{};
    Id reached{}; ///< The reader's new position, as far as the tip.
    std::optional<Id> gap{};
    bool cut = false;
    std::optional<Id> rewound{};
};

/// A producer's last append.
struct Produced {
    std::uint64_t sequence = 0;
    std::string events{};
    AppendResult result{};
};

using Test = std::function<bool(const Entry&)>;

/// One life of a feed, from its creation to its drop.
struct Life {
    std::deque<Entry> entries{};
    FeedInfo info{}; ///< Its `bytes`, `tip` and marks are kept up to date.
    Id first_ever{};
    Id removed_through{};
    std::map<std::string, Id> dedup_index{}; ///< Those within the window for duplicates.
    std::map<std::string, Id> lapsed{};      ///< Those that have been outside it.
    std::vector<Request> requests{};         ///< In the order of delivery.
    Timeline timeline{};
    std::map<std::string, Produced> producers{};
    std::uint64_t restores = 0;                 ///< The log's count when the tip last rose.
    std::vector<std::pair<Id, Id>> discarded{}; ///< The tip at each restore, and the id after it.
};

class Model {
public:
    explicit Model(Time now) : now_{now} {}

    void set_time(Time now);

    /// Makes this copy of the model that of a backup.
    void restore() { ++restores_; }

    const std::map<std::string, Life>& feeds() const { return feeds_; }

    /// Whether the contract leaves open if this origin is a duplicate: it has left the window, and
    /// then the clock went back or the window grew.
    bool may_be_forgotten(const std::string& feed, const std::string& origin) const;

    AppendResult append(const Append& request);
    std::optional<std::vector<AppendResult>> commit(const std::vector<Advance>& advances,
                                                    const std::vector<Append>& appends);

    /// Takes `matches` in place of the options' filter.
    Page read(const std::string& feed, const ReadOptions& options, const Test& matches) const;
    std::optional<std::string> get(const std::string& feed, Id id) const;
    FeedInfo info(const std::string& feed) const;

    void configure(const std::string& feed, const Settings& settings);
    std::uint64_t trim(const std::string& feed, const TrimOptions& options);
    std::uint64_t erase(const std::string& feed, const Test& chosen, bool dry_run);
    std::uint64_t compact(const std::string& feed, bool dry_run);
    bool drop(const std::string& feed);

    Scheduled schedule(const std::string& feed, Request request);
    std::vector<Scheduled> scheduled(const std::string& feed) const;
    bool cancel(const std::string& feed, const std::string& key);
    bool has_due() const;
    std::optional<Time> deliver();

    /// `erase` leaves scheduled events to this.
    std::uint64_t erase_scheduled(const std::string& feed, const Test& chosen, bool dry_run);

    /// For a time at which every pause before a compaction is over.
    void maintain();

    bool save_cursor(const Advance& advance);
    bool remove_cursor(const std::string& feed, const std::string& consumer);

    /// With names, positions and lags.
    std::vector<Cursor> cursors(const std::string& feed) const;

private:
    const Life& life(const std::string& feed) const;
    Life& life(const std::string& feed);
    Life& create(const std::string& feed);
    Id tip(const std::string& feed) const;
    Id dropped_tip(const std::string& feed) const;
    bool has_aged(const Life& life, Id id, std::optional<Duration> age,
                  bool for_removal = true) const;
    std::optional<Id> rewound(const Life& life, Id position) const;
    Id mint(Life& life);
    bool is_spared(const Life& life, Id id) const;
    std::optional<Id> gap(const Life& life, Id position) const;

    std::optional<Id> known_id(const std::string& feed, const Entry& entry,
                               AppendResult& result) const;
    AppendResult add(const Append& request);
    AppendResult add_new(const Append& request);
    std::optional<AppendResult> failed_condition(const Append& request) const;
    bool move_cursor(const Advance& advance);
    void follow_cursors(const std::string& feed);
    void retain(const std::string& feed);
    void lapse_origins(Life& life) const;

    Time now_;
    Id newest_{}; ///< The greatest id of any feed.
    std::uint64_t timed_seq_ = 0;
    std::uint64_t restores_ = 0;
    std::uint64_t turns_ = 0;
    std::map<std::string, Life> feeds_;
    std::map<std::string, Id> dropped_tips_;
    std::map<std::string, std::map<std::string, Position>> cursors_;
};

} // namespace feedlog::model
