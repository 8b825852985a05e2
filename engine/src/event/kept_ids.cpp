#include "event/kept_ids.hpp"

#include "internal/id_order.hpp"

#include <feedlog/error.hpp>

#include <fmt/format.h>

namespace feedlog {

void check_not_ahead(Id id, Time now, std::optional<std::size_t> index) {
    if (is_too_far_ahead(id, now)) {
        throw Error{ErrorCode::invalid_event,
                    fmt::format("the id {} is more than five minutes ahead of the clock, which "
                                "says {}: check both clocks, or append without keeping ids",
                                to_string(id), format_time(now)),
                    index};
    }
}

void check_not_ahead(const Drafts& drafts, Time now) {
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        check_not_ahead(drafts[index].kept_id, now, index);
    }
}

} // namespace feedlog
