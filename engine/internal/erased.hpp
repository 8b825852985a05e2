#pragma once

#include <feedlog/feed.hpp>

#include <algorithm>

namespace feedlog {

/// Whether the feed's list of erasures has this id. It may read the whole list.
inline bool is_listed_as_erased(const Feed& feed, Id id) {
    for (auto page = feed.erasures(0); !page.ids.empty(); page = feed.erasures(page.next)) {
        if (std::ranges::count(page.ids, id) > 0) {
            return true;
        }
    }
    return false;
}

} // namespace feedlog
