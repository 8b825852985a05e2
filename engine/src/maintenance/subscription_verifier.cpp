#include "maintenance/subscription_verifier.hpp"

#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

namespace {

bool verify_mirror_mark(const VerifyContext& context, Record record) {
    const std::string feed{keys::text_in(record.key, 0)};
    const auto intent = SubscriptionRecord::find_sound(context.transaction,
                                                       decode<MirrorMark>(record).subscription);
    const bool fits = intent && intent->is_mirror() && intent->feed == feed;
    if (!fits) {
        context.report({"the feed " + quote(feed) +
                            " is a mirror with no subscription: a salvage lets others write to it",
                        feed});
    }
    return fits;
}

void restore_mirror_mark(const VerifyContext& context, const SubscriptionRecord& intent) {
    const std::string key = keys::mirror(intent.feed);
    const auto mark = context.transaction.first_in(key);
    if (mark && mark->key == key && unseal(*mark) &&
        decode<MirrorMark>(*mark).subscription == intent.name) {
        return;
    }
    context.report({"the feed " + quote(intent.feed) +
                        " is not marked as the mirror of the subscription " + quote(intent.name),
                    intent.feed});
    if (context.copy) {
        save(context.copy->transaction(), key, MirrorMark{intent.name});
    }
}

} // namespace

bool verify_subscription(const VerifyContext& context, Record record, bool keep_running) {
    if (record.key.starts_with(keys::mirror_table)) {
        return verify_mirror_mark(context, record);
    }
    auto intent =
        SubscriptionRecord::find_sound(context.transaction, keys::name_in_subscription(record.key));
    if (!intent || keys::is_activity(record.key)) {
        return intent.has_value();
    }
    if (intent->is_mirror()) {
        restore_mirror_mark(context, *intent);
    }
    if (context.copy && intent->running && !keep_running) {
        intent->running = false;
        save(context.copy->transaction(), record.key, *intent);
        return false;
    }
    return true;
}

} // namespace feedlog
