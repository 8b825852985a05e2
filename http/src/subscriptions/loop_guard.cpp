#include "subscriptions/loop_guard.hpp"

#include "internal/decoding.hpp"
#include "subscriptions/secrets.hpp"
#include "wire/target.hpp"

#include <feedlog/text.hpp>

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>

namespace feedlog::http {
namespace {

/// A chain of derived events can grow without limit, so the oldest stamps are dropped at this size.
constexpr std::size_t max_via_bytes = 3000;

/// The parts of an event that every content mode preserves.
std::string identity_of(std::string_view json) {
    std::map<std::string_view, std::string> kept{{"type", {}},    {"source", {}},
                                                 {"subject", {}}, {"originid", {}},
                                                 {"data", {}},    {"data_base64", {}}};
    for (const JsonMember& member : members_of(json)) {
        if (const auto found = kept.find(member.name); found != kept.end()) {
            found->second = member.text();
        }
    }
    return fmt::to_string(fmt::join(std::views::values(kept), "\n"));
}

std::vector<std::string> names_in(std::string_view stamps) {
    std::vector<std::string> names;
    for (const auto part : std::views::split(stamps, ',')) {
        const std::string_view stamp{part.begin(), part.end()};
        names.push_back(quote(percent_decode(stamp.substr(0, stamp.find('/')))));
    }
    return names;
}

} // namespace

LoopGuard::LoopGuard(const SubscriptionRun& run)
    : run_{run}, name_{boost::urls::encode(run.subscription().name, boost::urls::unreserved_chars)},
      url_{without_credentials(run.subscription().url)} {}

std::optional<std::string> LoopGuard::stamp(const Event& event, std::string_view json) {
    // A restored backup has the same identity as its original, so the URL is hashed too.
    const std::string own = fmt::format("{}/{:016x}", name_, run_.hash(url_ + identity_of(json)));
    std::string via = event.attribute(via_attribute).value_or("");
    if (const std::size_t place = via.find(own); place != std::string::npos) {
        if (!loop_) {
            loop_ = fmt::format(
                "events such as {} have come back through the loop of subscriptions "
                "{}, and were passed over: remove one of these or give it a filter, "
                "and start this one again",
                quote(to_string(event.position())), fmt::join(names_in(via.substr(place)), ", "));
        }
        return std::nullopt;
    }
    via += (via.empty() ? "" : ",") + own;
    if (via.size() > max_via_bytes) {
        via.erase(0, via.find(',', via.size() - max_via_bytes) + 1);
    }
    return with_members(json, {{via_attribute, json_string(via)}});
}

} // namespace feedlog::http
