#include "base/json_lookup.hpp"

#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <fmt/format.h>
#include <xxhash.h>

namespace feedlog {

Origin::Origin(const FeedKey& feed) {
    const std::string key = feed.place + '\n' + feed.name;
    const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
    prefix_ = fmt::format("{:016x}{:016x}/", hash.high64, hash.low64);
}

std::string Origin::id_of(const Event& event) const {
    return prefix_ + to_string(event.position());
}

std::optional<Id> Origin::read(std::string_view origin_id) const {
    return origin_id.starts_with(prefix_) ? Id::try_parse(origin_id.substr(prefix_.size()))
                                          : std::nullopt;
}

std::string Origin::mark(const Event& event) const {
    const std::string_view json = event.json();
    if (find_member(json, "originid")) {
        return std::string{json};
    }
    return fmt::format(R"({},"originid":{}}})", json.substr(0, json.size() - 1),
                       json_string(id_of(event)));
}

} // namespace feedlog
