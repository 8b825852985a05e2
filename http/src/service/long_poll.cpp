#include "service/long_poll.hpp"

#include "message/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {
namespace {

/// A batch may always be this large: it fits a socket's buffer, so it seldom stays in memory.
constexpr std::size_t min_batch_bytes = std::size_t{16} << 10;

constexpr std::chrono::seconds longest_shared_age{60};

ReadOptions cut_at(ReadOptions options, std::size_t max_bytes) {
    options.max_bytes = max_bytes;
    return options;
}

/// The first events that fit, and at least one. Memory can run short while a poll waits, as when
/// one large append wakes thousands.
Batch shortened(Batch batch, std::size_t max_bytes) {
    if (batch.json().size() <= max_bytes || batch.size() < 2) {
        return batch;
    }
    Batch::Contents kept{.tip = batch.tip(),
                         .gap = batch.gap(),
                         .cut = true,
                         .tombstones_expired_through = batch.tombstones_expired_through(),
                         .rewound = batch.rewound(),
                         .discarded = batch.discarded()};
    std::size_t end = 0;
    for (const Event& event : batch) {
        end += 1 + event.json().size();
        if (end >= max_bytes && !kept.ends.empty()) {
            break;
        }
        kept.ends.push_back(end);
    }
    kept.json = batch.json().substr(0, kept.ends.back() + 1);
    kept.json.back() = ']';
    kept.position = batch[kept.ends.size() - 1].position();
    return Batch{std::move(kept)};
}

} // namespace

std::size_t response_budget(const Quota& memory) {
    return std::max(memory.left(), min_batch_bytes);
}

std::optional<Response> loss_problem(const Batch& batch) {
    const auto position = batch.rewound() ? batch.rewound() : batch.gap();
    if (!position) {
        return std::nullopt;
    }
    const std::string id = to_string(*position);
    const std::string remedy = "; go on with lastEventId=" + id;
    Response response =
        batch.rewound()
            ? problem(410, "rewound", "a restore has discarded the events after " + id + remedy)
            : problem(410, "gap", "events through " + id + " were removed" + remedy);
    response.headers.emplace_back("Feed-Position", id);
    response.headers.emplace_back(batch.rewound() ? "Feed-Rewound" : "Feed-Gap", id);
    return response;
}

LongPoll::LongPoll(Feed feed, Authorization authorization, ReadQuery query, Caching caching,
                   Quota& memory, Quota& regexes)
    : feed_{std::move(feed)}, authorization_{std::move(authorization)}, timeout_{query.timeout},
      gap_is_error_{query.gap_is_error}, goes_backwards_{query.options.goes_backwards()},
      caching_{std::move(caching)}, memory_{memory},
      max_bytes_{std::min(query.options.max_bytes, response_budget(memory))}, matches_{memory},
      regexes_{regexes, query.options.filter},
      scan_{feed_, cut_at(std::move(query.options), max_bytes_)} {}

Watch LongPoll::watch(std::function<void()> woken) const {
    return feed_.watch(reached_, std::move(woken));
}

std::optional<Response> LongPoll::attempt(bool expired) {
    std::optional<Batch> batch = scan_.step();
    authorization_.recheck();
    unfinished_ = !batch;
    matches_.hold(unfinished_ ? max_bytes_ : 0);
    if (unfinished_) {
        return std::nullopt;
    }
    if (auto refusal = gap_is_error_ ? loss_problem(*batch) : std::nullopt) {
        return refusal;
    }
    if (expired || ends_wait(*batch)) {
        // A page backwards must keep its newest events.
        return deliver(
            shortened(std::move(*batch), goes_backwards_ ? SIZE_MAX : response_budget(memory_)));
    }
    reached_ = batch->position().id().value_or(Id{});
    return std::nullopt;
}

/// Only an erasure changes a full batch. A shared cache hears of that when it next asks, so it must
/// ask often, which costs little while the tag is the same. Returns whether the client has this
/// tag.
bool LongPoll::allow_caching(const Batch& batch, Response& response) const {
    const auto age = std::chrono::duration_cast<std::chrono::seconds>(caching_.max_age);
    const bool is_public = authorization_.is_public(feed_.name());
    response.headers.emplace_back("Vary", is_public
                                              ? "Accept, Accept-Encoding, Origin"
                                              : "Accept, Accept-Encoding, Origin, Authorization");
    if (!is_public || !caching_.shared) {
        response.cache_control = fmt::format("private, max-age={}", age.count());
        return false;
    }
    response.cache_control = fmt::format("public, max-age={}, s-maxage={}", age.count(),
                                         std::min(age, longest_shared_age).count());
    // The tag is weak, since it is the same in each coding.
    const std::string tag = fmt::format(R"("{:x}")", std::hash<std::string_view>{}(batch.json()));
    response.headers.emplace_back("ETag", "W/" + tag);
    return std::ranges::any_of(caching_.held_tags, [&](const std::string& held) {
        return held == "*" || held == tag || held == "w/" + tag;
    });
}

Response LongPoll::deliver(Batch batch) const {
    Response response{.content_type = "application/cloudevents-batch+json"};
    response.headers.reserve(3);
    response.headers.emplace_back("Feed-Position", to_string(batch.position()));
    if (batch.stable() && !batch.empty()) {
        if (allow_caching(batch, response)) {
            response.status = 304;
            response.content_type = "";
            return response;
        }
    } else {
        response.headers.emplace_back("Feed-Tip", to_string(batch.tip().value_or(Id{})));
    }
    if (const auto gap = batch.gap()) {
        response.headers.emplace_back("Feed-Gap", to_string(*gap));
    }
    if (const auto shared = batch.rewound()) {
        response.headers.emplace_back("Feed-Rewound", to_string(*shared));
    }
    if (!batch.discarded().empty()) {
        std::string ranges;
        for (const auto& [after, through] : batch.discarded()) {
            ranges += fmt::format("{}{} {}", ranges.empty() ? "" : ", ", to_string(after),
                                  to_string(through));
        }
        response.headers.emplace_back("Feed-Restores", ranges);
    }
    if (const Id expired = batch.tombstones_expired_through(); expired != Id{}) {
        response.headers.emplace_back("Feed-Tombstones-Expired-Through", to_string(expired));
    }
    response.content = std::move(batch);
    return response;
}

} // namespace feedlog::http
