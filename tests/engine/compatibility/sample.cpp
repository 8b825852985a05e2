#include "engine/compatibility/sample.hpp"

#include "internal/subscription_run.hpp"
#include "storage/keys.hpp"
#include "store/open_log.hpp"
#include "support/scratch.hpp"

#include <feedlog/feedlog.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

const FeedKey sample_remote{"https://shop.example/feeds/orders"};

void add_orders(const Log& log) {
    const Feed orders = log.feed("orders");
    orders.configure({.max_events = 1000,
                      .max_bytes = 1 << 20,
                      .max_age = 240h,
                      .keep_unconsumed = true,
                      .dedup_window = 2h,
                      .stale_after = 3h,
                      .max_scheduled = 40});
    const auto ids = orders
                         .append(Drafts::parse(R"(
        {"type":"trimmed"}
        {"type":"placed","id":"o-1","source":"/shop","subject":"1","data":{"total":19.990}}
        {"type":"erased"}
        {"type":"scanned","datacontenttype":"image/png","data_base64":"AP8=","page":2,"ok":true}
        {"type":"noted","time":"2020-02-29T23:59:59+01:00","data":"é\n\u00e9"})"))
                         .ids;
    for (const char filler : {'a', 'b'}) {
        orders.append({.type = "long", .data = json_string(std::string(40'000, filler))});
    }
    orders.trim({.through = ids[0]});
    orders.erase({.ids = std::vector{ids[2]}});
    log.cursors().save(orders.key(), "mailer", ids[1], 0);
    log.cursors().save(sample_remote, "reader", Position::from_text("a-foreign-id"), 0);
    orders.schedule({.type = "reminded", .subject = "1"}, {.in = 1h, .key = "reminder"});
}

void add_customers(const Log& log) {
    const Feed customers = log.feed("customers");
    customers.configure({.compact = true, .tombstone_age = 5h});
    customers.append(Drafts::parse(R"({"type":"c","subject":"a","data":1}
                                      {"type":"c","subject":"a","data":2}
                                      {"type":"c","subject":"b","method":"DELETE"})"));
    customers.compact();
}

void add_jobs(const Log& log) {
    const Group group = log.feed("jobs").group("workers");
    group.configure({.max_attempts = 1});
    for (const char* const fate : {"acked", "parked", "held", "waiting"}) {
        group.feed().append({.type = fate});
    }
    group.ack({group.claim().token});
    group.nack({group.claim().token});
    group.configure({.max_attempts = 3,
                     .dead_letter = "failed",
                     .filter = Filter::parse(R"({"not":{"exact":{"type":"x"}}})")});
    group.claim({.lease = 1min});
}

/// Each of the large events is a segment, so that the feed has an index.
void add_accounts(const Log& log) {
    const Group group = log.feed("accounts").group("ordered");
    group.configure({.ordered = true});
    for (int number = 0; number < 18; ++number) {
        group.feed().append({.type = "long",
                             .subject = std::to_string(number % 3),
                             .data = json_string(std::string(33'000, 'a'))});
    }
    group.claim({.limit = 4, .lease = 1min});
}

void add_mirror(const Log& log) {
    log.subscriptions().add({.name = "eu",
                             .feed = "mirror",
                             .url = "https://eu.example/feeds/orders",
                             .keep_ids = true,
                             .headers = {{"Authorization", "FEEDLOG_SECRET_EU"}},
                             .ca_cert = "/etc/eu.pem",
                             .stale_after = 4h,
                             .max_backoff = 7s,
                             .stop_on_gap = true});
    const auto run = SubscriptionBoard{log.subscriptions()}.take("eu");
    run->commit(run->cursor(),
                {.position = Id{5, 9},
                 .pulled = Drafts::parse(R"({"id":"5-9","type":"copied"})", {.keep_ids = true}),
                 .flowed = true,
                 .contact = true});
    run->fail("the source is away");
}

void add_archive(const std::string& path) {
    std::atomic<Time> now = sample_time - 2h;
    const Log log = Log::open(path, {.upkeep = false, .clock = [&] { return now.load(); }});
    const Feed archive = log.feed("archive");
    archive.configure({.compress_after = 1min});
    for (const char filler : {'c', 'd', 'e'}) {
        archive.append(
            {.type = "old", .subject = "1", .data = json_string(std::string(40'000, filler))});
    }
    now = sample_time;
    log.maintain();
}

std::string number_or_dash(const auto& value) {
    if constexpr (requires { value->time_since_epoch(); }) {
        return value ? format_time(*value) : "-";
    } else if constexpr (requires { value->count(); }) {
        return value ? std::to_string(value->count()) : "-";
    } else {
        using std::to_string;
        return value ? to_string(*value) : "-";
    }
}

std::string line_of(std::string_view label, const auto&... values) {
    return fmt::format("{} {}\n", label, fmt::join(std::vector{fmt::format("{}", values)...}, " "));
}

std::string describe_cursors(const Log& log, const FeedKey& feed) {
    std::string text;
    for (const Cursor& cursor : log.cursors().list(feed)) {
        text += line_of("cursor", cursor.name, to_string(cursor.position), cursor.version,
                        format_time(cursor.updated_at));
    }
    return text;
}

std::string describe_feed(const Log& log, const FeedInfo& info) {
    const Feed feed = log.feed(info.name);
    const Settings& set = info.settings;
    std::string text =
        line_of("feed", info.name, info.count, info.bytes, info.appended, to_string(info.tip),
                number_or_dash(info.trimmed_through), number_or_dash(info.last_append_at)) +
        line_of("settings", number_or_dash(set.max_events), number_or_dash(set.max_bytes),
                number_or_dash(set.max_age), set.keep_unconsumed, set.compact,
                number_or_dash(set.tombstone_age), number_or_dash(set.dedup_window),
                number_or_dash(set.stale_after), number_or_dash(set.max_scheduled));
    for (const Event& event : feed.read()) {
        const std::string_view json = event.json();
        text += json.size() < 1000 ? line_of("event", json)
                                   : line_of("event", json.substr(0, 200), "...", json.size());
    }
    for (const Scheduled& request : feed.scheduled().requests) {
        text += line_of("scheduled", request.key, format_time(request.at), request.count);
    }
    for (const GroupInfo& group : feed.groups()) {
        text += line_of("group", group.name, to_string(group.position), group.pending, group.lag,
                        group.parked, group.lost, group.settings.max_attempts,
                        group.settings.dead_letter.value_or("-"), group.settings.filter.json());
    }
    return text + describe_cursors(log, feed.key());
}

std::string describe_subscription(const Log& log, const std::string& name) {
    const Subscription it = log.subscriptions().find(name).value();
    const Activity done = log.subscriptions().activity(name).value();
    return line_of("subscription", name, to_string(it.direction), it.feed, it.url, it.keep_ids,
                   it.headers.at(0).name, it.headers.at(0).variable, it.ca_cert.string(),
                   number_or_dash(it.stale_after), it.max_backoff.count(), it.stop_on_gap,
                   it.running) +
           line_of("activity", to_string(done.position), number_or_dash(done.last_event_at),
                   done.last_error);
}

} // namespace

void make_sample(const std::string& path) {
    const Log log = Log::open(
        path, {.max_file_bytes = 4 << 20, .upkeep = false, .clock = [] { return sample_time; }});
    add_orders(log);
    add_customers(log);
    add_jobs(log);
    add_accounts(log);
    add_mirror(log);
    log.leases().acquire("leader", {.duration = 1min}).value();
    log.tokens().add(Digest{1, 2, 3}, {.name = "mailer",
                                       .scopes = {Scope::read, Scope::write},
                                       .feeds = {"jobs", "orders"},
                                       .expires_at = sample_time + 6h});
    // As after a restore.
    OpenLog::of(log).write([](WriteContext& changes) {
        Counters counters = Counters::read(changes.transaction());
        ++counters.restores;
        save(changes.transaction(), keys::counters, counters);
    });
    log.feed("restored").append(Drafts::parse(R"({"type":"t"})"), {.producer = Producer{"p", 1}});
    // As after a crash in the middle of a drop.
    log.feed("dropped").append({.type = "gone"});
    OpenLog::of(log).write(
        [](WriteContext& changes) { return changes.drop("dropped", sample_time); });
}

void make_killed_sample(const std::string& path) {
    const Scratch scratch;
    const std::string in_use = scratch / "log";
    add_archive(in_use);
    make_sample(in_use);

    std::atomic<Time> now = sample_time;
    const Log log = Log::open(in_use, {.upkeep = false, .clock = [&] { return now.load(); }});
    log.feed("inbox").configure({.webhook = {WebhookScheme::github, "FEEDLOG_SECRET_GITHUB"}});
    log.subscriptions().add({.name = "crm",
                             .direction = Direction::push,
                             .feed = "archive",
                             .url = "https://crm.example/hook",
                             .headers = {{"Authorization", "FEEDLOG_SECRET_CRM"}},
                             .dead_letter = "failed",
                             .sign_from_env = "FEEDLOG_SECRET_SIGNING",
                             .timeout = 2min,
                             .max_attempts = 20});
    const Group group = log.feed("inbox").group("triage");
    group.configure();
    group.feed().append({.type = "odd"});
    group.nack({group.claim().token}, {.permanent = true, .reason = "no such repository"});
    for (const Time time : {sample_time + std::chrono::days{365}, sample_time}) {
        now = time;
        log.feed("ahead").append({.type = "t"});
    }
    std::filesystem::copy_file(in_use, path);
}

std::string describe_contents(const Log& log) {
    const LogInfo file = log.info();
    std::string text =
        line_of("file", file.uuid, to_string(file.durability), number_or_dash(file.max_file_bytes));
    for (const FeedInfo& info : log.feeds()) {
        text += describe_feed(log, info);
    }
    text += describe_cursors(log, sample_remote);
    for (const std::string& name : log.subscriptions().names()) {
        text += describe_subscription(log, name);
    }
    const Lease lease = log.leases().find("leader").value();
    text += line_of("lease", lease.name, lease.fence, format_time(lease.expires_at));
    for (const Token& token : log.tokens().list()) {
        text += line_of("token", token.id, token.name, number_or_dash(token.expires_at),
                        fmt::to_string(fmt::join(token.feeds, ",")));
        for (const Scope scope : token.scopes) {
            text += line_of("scope", to_string(scope));
        }
    }
    return text;
}

} // namespace feedlog::test
