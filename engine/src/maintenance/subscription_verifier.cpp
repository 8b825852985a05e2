#include "maintenance/subscription_verifier.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

namespace {

bool verify_mirror_mark(const VerifyContext& context, Record record) {
    const std::string feed{keys::text_in(record.key, 0)};
    const auto subscription = SubscriptionRecord::find_sound(
        context.transaction, decode<MirrorMark>(record).subscription);
    const bool fits = subscription && subscription->is_mirror() && subscription->feed == feed;
    if (!fits) {
        context.report({"the feed " + quote(feed) +
                            " is a mirror with no subscription: a salvage lets others write to it",
                        feed});
    }
    return fits;
}

void restore_mirror_mark(const VerifyContext& context, const SubscriptionRecord& subscription) {
    const std::string key = keys::mirror(subscription.feed);
    const auto mark = find_unchecked(context.transaction, key);
    if (mark && unseal(*mark) && decode<MirrorMark>(*mark).subscription == subscription.name) {
        return;
    }
    context.report({"the feed " + quote(subscription.feed) +
                        " is not marked as the mirror of the subscription " +
                        quote(subscription.name),
                    subscription.feed});
    if (context.copy) {
        save(context.copy->transaction(), key, MirrorMark{subscription.name});
    }
}

} // namespace

bool verify_subscription(const VerifyContext& context, Record record, bool keep_running) {
    if (record.key.starts_with(keys::mirror_table)) {
        return verify_mirror_mark(context, record);
    }
    auto subscription =
        SubscriptionRecord::find_sound(context.transaction, keys::name_in_subscription(record.key));
    if (!subscription || keys::is_activity(record.key)) {
        return subscription.has_value();
    }
    if (subscription->is_mirror()) {
        restore_mirror_mark(context, *subscription);
    }
    if (context.copy && subscription->running && !keep_running) {
        subscription->running = false;
        save(context.copy->transaction(), record.key, *subscription);
        return false;
    }
    return true;
}

} // namespace feedlog
