// The calls of `RemoteFeed` that decide which events a feed keeps.

#include "client/resource.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <set>

namespace feedlog::http {
namespace {

std::uint64_t remove_by(const Resource& route, std::string_view body, std::stop_token stop = {}) {
    return route
        .send_json(
            {.method = "POST", .body = body, .extra_time = long_work_time, .stop = std::move(stop)})
        .decode([](const json::object& response) {
            return response.at("removed").to_number<std::uint64_t>();
        });
}

void expect_one_of(std::string_view choices, std::initializer_list<bool> given) {
    if (std::ranges::count(given, true) != 1) {
        throw Error{ErrorCode::invalid_argument, "give exactly one of " + std::string{choices}};
    }
}

/// The server has no dry run, so this reads and counts events until `in_range` is false.
std::uint64_t count_while(const RemoteFeed& feed, ReadOptions options,
                          const std::function<bool(Id)>& in_range) {
    std::uint64_t count = 0;
    for (bool more = true; more;) {
        const Batch batch = feed.read(options);
        for (const Event& event : batch) {
            if (!in_range(event.id())) {
                return count;
            }
            ++count;
        }
        options.after = batch.position();
        more = batch.cut();
    }
    return count;
}

std::uint64_t count_trimmed(const RemoteFeed& feed, const TrimOptions& options) {
    if (options.keep) {
        return std::max(feed.info().count, *options.keep) - *options.keep;
    }
    if (options.through) {
        return count_while(feed, {}, [&](Id id) { return id <= *options.through; });
    }
    const Batch kept = feed.read({.since = options.before, .limit = 1});
    return count_while(feed, {}, [&](Id id) { return kept.empty() || id < kept[0].id(); });
}

std::uint64_t count_erased(const RemoteFeed& feed, const EraseOptions& options,
                           const std::stop_token& stop) {
    if (options.ids) {
        const std::set<Id> distinct{options.ids->begin(), options.ids->end()};
        return static_cast<std::uint64_t>(
            std::ranges::count_if(distinct, [&](Id id) { return feed.get(id).has_value(); }));
    }
    const Filter filter =
        options.subject ? Filter::any_of("subject", {*options.subject}) : options.filter;
    return count_while(feed, {.filter = filter, .stop = stop},
                       [tip = feed.tip()](Id id) { return id <= tip; });
}

} // namespace

void RemoteFeed::configure(const Settings& settings) const {
    settings.check();
    patch_settings(to_json(settings));
}

Settings RemoteFeed::patch_settings(std::string_view json) const {
    return (*resource_ / "settings")
        .send_json({.method = "PATCH", .body = json, .extra_time = long_work_time})
        .decode([](json::object response) {
            // A newer server has settings that this release does not know.
            json::object known = json::parse(to_json(Settings{})).as_object();
            for (auto& setting : known) {
                setting.value() = response[setting.key()];
            }
            return Settings::from_json(json::serialize(known));
        });
}

std::uint64_t RemoteFeed::trim(const TrimOptions& options) const {
    expect_one_of(
        "through, before and keep",
        {options.through.has_value(), options.before.has_value(), options.keep.has_value()});
    if (options.dry_run) {
        return count_trimmed(*this, options);
    }
    json::object body;
    if (options.through) {
        body["through"] = to_string(*options.through);
    } else if (options.before) {
        body["before"] = format_time(*options.before);
    } else {
        body["keep"] = *options.keep;
    }
    return remove_by(*resource_ / "trim", json::serialize(body));
}

std::uint64_t RemoteFeed::erase(const EraseOptions& options, const Control& control) const {
    expect_one_of("subject, ids and filter",
                  {options.subject.has_value(), options.ids.has_value(), !options.filter.empty()});
    if (options.dry_run) {
        return count_erased(*this, options, control.stop);
    }
    std::string body;
    if (options.subject) {
        body = json::serialize(json::object{{"subject", *options.subject}});
    } else if (options.ids) {
        json::array ids;
        for (const Id id : *options.ids) {
            ids.emplace_back(to_string(id));
        }
        body = json::serialize(json::object{{"ids", std::move(ids)}});
    } else {
        // Parsing and serializing the filter would change how its numbers are written.
        body = R"({"filter":)" + options.filter.json() + '}';
    }
    return remove_by(*resource_ / "erase", body, control.stop);
}

ErasurePage RemoteFeed::erasures(std::uint64_t after, const std::stop_token& stop) const {
    return (*resource_ / "erasures")
        .send({.parameters = {{"after", std::to_string(after)}}, .stop = stop})
        .decode([&](const json::object& page) {
            const auto parse_id = [](const json::value& id) { return Id::parse(string_of(id)); };
            ErasurePage read{read_array(page.at("ids"), parse_id),
                             page.at("next").to_number<std::uint64_t>()};
            if (!read.ids.empty() && read.next <= after) {
                throw std::invalid_argument{"the list does not go on"};
            }
            return read;
        });
}

std::uint64_t RemoteFeed::compact(const CompactOptions& options, const Control& control) const {
    if (options.dry_run) {
        throw Error{
            ErrorCode::invalid_argument,
            "a server cannot tell what compacting would remove: do the dry run on its file"};
    }
    return remove_by(*resource_ / "compact", R"({"bySubject":true})", control.stop);
}

} // namespace feedlog::http
