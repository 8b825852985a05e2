#include "client/resource.hpp"
#include "internal/decoding.hpp"
#include "internal/group_json.hpp"

#include <feedlog/text.hpp>

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include <algorithm>

namespace feedlog::http {
namespace {

const Pairs batch_type{{"Content-Type", "application/cloudevents-batch+json"}};

std::string to_batch(const Drafts& drafts) {
    std::string body = "[";
    body.reserve(drafts.bytes() + 40 * drafts.size());
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        const Draft draft = drafts[index];
        body += index == 0 ? "{" : ",{";
        if (drafts.options().keep_ids) {
            body.append(R"("id":")").append(to_string(draft.kept_id)).append("\",");
        }
        body.append(draft.members.substr(1)).append("}");
    }
    return body += ']';
}

AppendResult read_result(const json::object& response) {
    AppendResult result{.duplicates = response.at("duplicates").to_number<std::size_t>(),
                        .skipped = response.at("skipped").to_number<std::size_t>()};
    for (const json::value& id : response.at("ids").as_array()) {
        result.tip = std::max(result.tip, result.ids.emplace_back(Id::parse(id.as_string())));
    }
    return result;
}

Scheduled read_scheduled(const json::value& request) {
    return {.key = string_of(request.at("key")),
            .at = parse_time(request.at("at").as_string()),
            .count = request.at("count").to_number<std::uint64_t>()};
}

SchedulePage read_schedule_page(const json::object& response) {
    SchedulePage page{.requests = read_array(response.at("scheduled"), read_scheduled)};
    if (const json::value& next = response.at("next"); !next.is_null()) {
        page.next = next.as_string().subview();
    }
    return page;
}

/// Fetches the tip, which an append's response shows only if it stored events. A failure here, as
/// with a write-only token, must not fail the append, so it returns `known`.
Id tip_or(const Resource& feed, Id known, const std::stop_token& stop) {
    try {
        return FeedInfo::from_json((feed / "info").send({.stop = stop}).expect_ok().body).tip;
    } catch (const Error&) {
        return known;
    }
}

} // namespace

void add_producer(Pairs& headers, const std::optional<Producer>& producer) {
    if (producer) {
        check_name("producer", producer->name);
        headers.emplace_back("Feed-Producer",
                             boost::urls::encode(producer->name, boost::urls::unreserved_chars));
        headers.emplace_back("Feed-Sequence", std::to_string(producer->sequence));
    }
}

RemoteFeed::RemoteFeed(std::string_view url, const RemoteOptions& options)
    : RemoteFeed{Resource{url, options}} {}

RemoteFeed::RemoteFeed(Resource resource)
    : resource_{std::make_shared<const Resource>(std::move(resource))}, name_{resource_->name()} {}

FeedKey RemoteFeed::key() const {
    return {.place = resource_->key()};
}

RemoteLog RemoteFeed::log() const {
    const Resource feeds = resource_->parent();
    if (feeds.name() != "feeds") {
        throw Error{ErrorCode::invalid_argument,
                    resource_->display_url() +
                        " is not a feed of a feedlog server, whose URL ends in /feeds/NAME"};
    }
    return RemoteLog{feeds.parent()};
}

bool RemoteFeed::exists() const {
    return (*resource_ / "info").send().found();
}

void RemoteFeed::create() const {
    resource_->send({.method = "POST", .headers = batch_type, .body = "[]"}).decode(read_result);
}

AppendResult RemoteFeed::append(const Drafts& drafts, const AppendOptions& options) const {
    const std::string body = to_batch(drafts);
    ClientRequest request{
        .method = "POST", .headers = batch_type, .body = body, .stop = options.stop};
    if (drafts.options().keep_ids) {
        request.parameters.emplace_back("keepIds", "true");
    }
    if (const auto& position = options.if_none_after) {
        request.parameters.emplace_back("ifNoneAfter",
                                        position->is_oldest() ? "0-0" : to_string(*position));
        request.extra_time = options.if_filter.empty() ? Duration{} : long_work_time;
    }
    for (const std::string& subject : options.if_subject) {
        request.parameters.emplace_back("ifSubject", subject);
    }
    if (!options.if_filter.empty()) {
        request.parameters.emplace_back("ifFilter", options.if_filter.json());
    }
    add_producer(request.headers, options.producer);
    if (options.if_tip) {
        request.headers.emplace_back("If-Match", '"' + to_string(*options.if_tip) + '"');
    } else if (options.if_exists) {
        request.headers.emplace_back("If-Match", "*");
    }
    const ClientResponse response = resource_->send(request);
    if (response.status == 412 && (options.if_tip || options.if_exists || options.if_none_after)) {
        return response.read_body([](const json::object& problem) {
            AppendResult refusal{.accepted = false,
                                 .tip = Id::parse(problem.at("tip").as_string())};
            if (const json::value* const conflict = problem.if_contains("conflict")) {
                refusal.conflict = Id::parse(conflict->as_string());
            }
            return refusal;
        });
    }
    AppendResult result = response.decode(read_result);
    if (result.ids.size() != drafts.size()) {
        throw response.protocol_error("not with one id for each event");
    }
    if (result.appended() == 0) {
        result.tip = tip_or(*resource_, result.tip, options.stop);
    }
    return result;
}

std::optional<ProducerState> RemoteFeed::producer(const Producer& producer) const {
    return producer_at(*resource_, producer);
}

bool RemoteFeed::forget(const Producer& producer) const {
    check_name("producer", producer.name);
    return (*resource_ / "producers" / producer.name).send({.method = "DELETE"}).found();
}

Scheduled RemoteFeed::schedule(const Drafts& drafts, const ScheduleOptions& options) const {
    options.check();
    if (drafts.options().keep_ids) {
        throw Error{ErrorCode::invalid_argument, "scheduled events cannot keep their ids"};
    }
    const std::string body = to_batch(drafts);
    ClientRequest request{.method = "POST", .headers = batch_type, .body = body};
    if (options.at) {
        request.parameters.emplace_back("at", format_time(std::max(*options.at, Time{})));
    } else {
        request.parameters.emplace_back("in", format_duration(*options.in));
    }
    if (options.key) {
        request.parameters.emplace_back("key", *options.key);
    }
    return (*resource_ / "scheduled").send(request).decode(read_scheduled);
}

Scheduled RemoteFeed::schedule(const NewEvent& event, const ScheduleOptions& options) const {
    Drafts drafts;
    drafts.add(event);
    return schedule(drafts, options);
}

SchedulePage RemoteFeed::scheduled(const ListOptions& options) const {
    return (*resource_ / "scheduled")
        .send({.parameters = {{"after", options.after}, {"limit", std::to_string(options.limit)}}})
        .decode(read_schedule_page);
}

bool RemoteFeed::cancel(std::string_view key) const {
    check_name("key", key);
    return (*resource_ / "scheduled" / key).send({.method = "DELETE"}).found();
}

std::optional<Event> RemoteFeed::get(Id id) const {
    const ClientResponse response = (*resource_ / "events" / to_string(id)).send();
    if (response.is_absent() && exists()) {
        return std::nullopt;
    }
    const Batch batch = decode_batch('[' + response.expect_ok().body + ']');
    if (batch.position() != id) {
        throw response.protocol_error("not with the event that was asked for");
    }
    return batch[0];
}

Id RemoteFeed::tip() const {
    return info().tip;
}

FeedInfo RemoteFeed::info() const {
    const ClientResponse response = (*resource_ / "info").send();
    return response.decode([&](const json::object&) { return FeedInfo::from_json(response.body); });
}

std::vector<GroupInfo> RemoteFeed::groups(const ListOptions& options) const {
    std::vector<GroupInfo> groups;
    (*resource_ / "groups").list("groups", options, [&](const json::value& info) {
        groups.push_back(parse_group_info(json::serialize(info)));
    });
    return groups;
}

bool RemoteFeed::drop() const {
    return resource_->send({.method = "DELETE", .extra_time = long_work_time}).found();
}

} // namespace feedlog::http
