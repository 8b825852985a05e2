// Stores events in a Redis stream under their own ids. A Lua script adds a whole batch atomically,
// and only if the stream's top id is the expected one, so a late or repeated batch adds nothing.

#include "redis/layout.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bridge::redis {
namespace {

/// ARGV is the top id that the stream must have, and then an id and `field_names` for each entry.
/// It returns 1, or else 0 and the top id that it found.
constexpr std::string_view add_script = R"(
local key, call, a = KEYS[1], redis.call, ARGV
local top = '0-0'
if call('EXISTS', key) == 1 then
  local info = call('XINFO', 'STREAM', key)
  for i = 1, #info, 2 do
    if info[i] == 'last-generated-id' then top = info[i + 1] end
  end
end
if top ~= a[1] then return {0, top} end
for i = 2, #a, 10 do
  if a[i + 9] == '' then
    call('XADD', key, a[i], 'type', a[i + 1], 'source', a[i + 2], 'subject', a[i + 3],
      'datacontenttype', a[i + 4], 'dataschema', a[i + 5], 'time', a[i + 6], 'data', a[i + 7],
      'extensions', a[i + 8])
  else
    call('XADD', key, a[i], 'type', a[i + 1], 'source', a[i + 2], 'subject', a[i + 3],
      'datacontenttype', a[i + 4], 'dataschema', a[i + 5], 'time', a[i + 6], 'data', a[i + 7],
      'extensions', a[i + 8], 'data_base64', a[i + 9])
  end
end
return {1}
)";

/// The lowest that `proto-max-bulk-len` can be.
constexpr std::size_t least_value_limit = std::size_t{1} << 20;

class RedisSink final : public Sink {
public:
    RedisSink(const Server& server, const Feed& feed, const Job& job)
        : job_{job}, feed_{feed}, connection_{server, job.abandon} {}

    Position resume(const Position& known, Time /*saved_at*/) override {
        connection_.send({"XINFO", "STREAM", job_.address.topic});
        const Reply reply = connection_.receive();
        const StreamState state = StreamState::of(*reply).value_or(StreamState{});
        top_ = state.top;
        if (top_ == Id{}) {
            return {};
        }
        if (!is_ours(state, known) && !was_discarded_or_erased(feed_, top_)) {
            throw Error{
                ErrorCode::conflict,
                fmt::format("the stream's last entry, {0}, is not an event of the feed {1}, "
                            "so it has another writer: use a key of its own, or pass over "
                            "the events up to there with --after {0}",
                            to_string(top_), quote(feed_.name()))};
        }
        return top_;
    }

    /// An event that Redis may find too large goes alone, so that the error can name it.
    void store(const Batch& batch, Position& stored) override {
        std::size_t count = 0;
        while (count < batch.size() && batch[count].json().size() <= least_value_limit) {
            ++count;
        }
        try {
            add(batch, std::max<std::size_t>(count, 1));
        } catch (const Error& failure) {
            if (failure.code() != ErrorCode::too_large) {
                throw;
            }
            throw Error{failure.code(),
                        fmt::format("the event {0} is too large. {1}. Raise proto-max-bulk-len, or "
                                    "pass over the event with --after {0}",
                                    to_string(batch[0].id()), failure.what())};
        }
        stored = top_;
    }

private:
    void add(const Batch& batch, std::size_t count) {
        std::vector<std::pair<std::string, Fields>> entries;
        entries.reserve(count);
        const std::string expected = to_string(top_);
        std::vector<std::string_view> command{"EVAL", add_script, "1", job_.address.topic,
                                              expected};
        command.reserve(command.size() + count * (field_names.size() + 1));
        for (std::size_t index = 0; index < count; ++index) {
            const Event& event = batch[index];
            top_ = event.id();
            const auto& [id, fields] = entries.emplace_back(to_string(top_), fields_of(event));
            command.emplace_back(id);
            command.insert(command.end(), fields.begin(), fields.end());
        }
        connection_.send(command);
        const Reply reply = connection_.receive();
        if (item_of(*reply, 0).integer == 0) {
            throw StreamChanged{"the stream has another writer, which left it at " +
                                to_string(id_of(item_of(*reply, 1)))};
        }
    }

    /// Whether the stream's top id came from this feed, so that resuming after it skips no event.
    bool is_ours(const StreamState& state, const Position& known) const {
        const auto first = feed_.info().first_id;
        if (top_ <= known.id() || top_ < first) {
            return true;
        }
        const auto event = feed_.get(top_);
        const bool is_held = state.last_entry && id_of(item_of(*state.last_entry, 0)) == top_;
        return event ? !is_held || holds_event(*state.last_entry, *event)
                     : !first && top_ <= feed_.tip();
    }

    const Job& job_;
    const Feed& feed_;
    Connection connection_;
    Id top_;
};

} // namespace

std::unique_ptr<Sink> make_sink(const Server& server, const Feed& feed, const Job& job) {
    return std::make_unique<RedisSink>(server, feed, job);
}

} // namespace feedlog::bridge::redis
