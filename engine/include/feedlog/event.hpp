#pragma once

#include <feedlog/id.hpp>

#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// An event that was read from a feed. It is immutable and cheap to copy. It shares the bytes of
/// its batch and keeps them alive, so the views it returns last as long as it does.
class Event {
public:
    /// Throws `invalid_argument` if another server gave the event an id of another form.
    Id id() const;

    /// The position just after this event, whatever form its id has.
    Position position() const;

    /// The whole CloudEvent, on one line.
    std::string_view json() const noexcept { return json_; }

    /// The JSON text of `data`, spelled as it was appended. Empty if the event has none.
    std::string_view data() const;

    /// An attribute as text: a string with its escapes undone, `true`, `false` or an integer.
    /// `data_base64` can be had this way too.
    std::optional<std::string> attribute(std::string_view name) const;

    std::string type() const { return attribute("type").value_or(""); }
    std::string source() const { return attribute("source").value_or(""); }
    std::optional<std::string> subject() const { return attribute("subject"); }

private:
    friend class Batch;
    Event(std::shared_ptr<const void> owner, std::string_view json)
        : owner_{std::move(owner)}, json_{json} {}

    std::shared_ptr<const void> owner_;
    std::string_view json_;
};

/// The result of one read: events, oldest first, and where the reader now stands.
/// It owns its bytes, is immutable and cheap to copy, and does not depend on its log.
class Batch {
public:
    /// The ids in `(after, through]` are from before a restore of the feed, if they were used.
    struct Discarded {
        Id after;
        Id through;
    };

    /// What a feed fills in. The accessors below describe the members.
    struct Contents {
        std::string json = "[]";
        std::vector<std::size_t> ends{}; ///< In `json`, the `,` or `]` after each event.
        Position position{};
        std::optional<Id> tip{};
        std::optional<Id> gap{};
        bool cut = false;
        bool stable = false;
        Id tombstones_expired_through{};
        std::optional<Id> rewound{};
        std::vector<Discarded> discarded{};
    };

    class Iterator {
    public:
        using value_type = Event;
        using difference_type = std::ptrdiff_t;
        using iterator_category = std::input_iterator_tag;

        Iterator() = default;
        Iterator(const Batch* batch, std::size_t index) : batch_{batch}, index_{index} {}
        Event operator*() const { return (*batch_)[index_]; }
        Iterator& operator++() {
            ++index_;
            return *this;
        }
        Iterator operator++(int) { return {batch_, index_++}; }
        bool operator==(const Iterator&) const = default;

    private:
        const Batch* batch_ = nullptr;
        std::size_t index_ = 0;
    };

    Batch() : Batch{Contents{}} {}
    explicit Batch(Contents contents)
        : contents_{std::make_shared<const Contents>(std::move(contents))} {}

    bool empty() const noexcept { return contents_->ends.empty(); }
    std::size_t size() const noexcept { return contents_->ends.size(); }
    Iterator begin() const { return {this, 0}; }
    Iterator end() const { return {this, size()}; }

    /// Throws `std::out_of_range` past the end.
    Event operator[](std::size_t index) const {
        const std::size_t end = contents_->ends.at(index);
        const std::size_t start = index == 0 ? 1 : contents_->ends[index - 1] + 1;
        return {contents_, json().substr(start, end - start)};
    }

    /// The events as one JSON array, as it goes on the wire.
    std::string_view json() const noexcept { return contents_->json; }

    /// Where the next read starts. Use it even if the batch is empty.
    const Position& position() const noexcept { return contents_->position; }

    /// The newest id of the feed at the time of the read. A remote feed may not tell.
    std::optional<Id> tip() const noexcept { return contents_->tip; }

    /// The last id lost, if events after the reader's position were trimmed, dropped or lost to
    /// damage, or if a tombstone there has expired.
    std::optional<Id> gap() const noexcept { return contents_->gap; }

    /// Set if the reader's position lay in history that a restore has discarded. It is the last id
    /// that both histories share, and the batch goes on from there.
    std::optional<Id> rewound() const noexcept { return contents_->rewound; }

    /// The ranges of the restores that this read has passed, or the last 16 of them. A mirror keeps
    /// them, to rewind its own readers.
    const std::vector<Discarded>& discarded() const noexcept { return contents_->discarded; }

    /// For the next read's `ReadOptions::tombstones_expired_through`.
    Id tombstones_expired_through() const noexcept { return contents_->tombstones_expired_through; }

    /// Whether a limit ended the batch, so that more events may be ready.
    bool cut() const noexcept { return contents_->cut; }

    /// Whether a cache may keep the batch: it was cut, starts from an id, has no gap, and comes
    /// from a feed that is not compacted.
    bool stable() const noexcept { return contents_->stable; }

private:
    std::shared_ptr<const Contents> contents_;
};

} // namespace feedlog
