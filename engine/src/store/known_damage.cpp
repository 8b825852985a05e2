#include "store/known_damage.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"

namespace feedlog {

namespace {

constexpr std::size_t most_listed = 100;
constexpr std::size_t most_warnings = 1000;

std::string identity_of_damage(const Damage& damage) {
    return damage.through ? damage.feed + ' ' + to_string(*damage.through) : damage.message;
}

struct StoredDamage {
    std::uint64_t revision = 0;
    std::vector<Damage> list{};

    /// A record that is damaged itself counts as empty.
    static StoredDamage read(const Txn& transaction) {
        const auto record = find_unchecked(transaction, keys::damage);
        FieldReader reader{record ? unseal(*record).value_or("") : ""};
        StoredDamage stored;
        for (reader(stored.revision); !reader.fitted() && !reader.overran();) {
            Damage& damage = stored.list.emplace_back();
            Id after;
            reader(damage.message, damage.feed, after, damage.through);
            damage.after = damage.through ? std::optional{after} : std::nullopt;
        }
        return stored;
    }
};

} // namespace

void add_once(std::vector<Damage>& list, const Damage& damage) {
    const auto is_same = [&](const Damage& other) {
        return damage.through ? other.through == damage.through && other.feed == damage.feed
                              : other.message == damage.message;
    };
    if (std::ranges::none_of(list, is_same)) {
        list.push_back(damage);
    }
}

void KnownDamage::note(const Damage& damage) {
    {
        const std::scoped_lock lock{mutex_};
        if (met_.size() < most_listed) {
            add_once(met_, damage);
        }
        if (warned_of_.size() >= most_warnings ||
            !warned_of_.insert(identity_of_damage(damage)).second) {
            return;
        }
    }
    warnings_.warn(damage.message);
    if (count_ != nullptr) {
        ++*count_;
    }
}

std::vector<Damage> KnownDamage::list(const Txn& snapshot) {
    auto [revision, list] = StoredDamage::read(snapshot);
    const std::scoped_lock lock{mutex_};
    if (revision > revision_.value_or(revision)) {
        met_.clear();
    }
    revision_ = std::max(revision, revision_.value_or(0));
    for (const Damage& damage : met_) {
        add_once(list, damage);
    }
    list.resize(std::min(list.size(), most_listed));
    return std::move(list);
}

void KnownDamage::keep_only(const std::vector<Damage>& found) {
    std::set<std::string> identities;
    for (const Damage& damage : found) {
        note(damage);
        identities.insert(identity_of_damage(damage));
    }
    const std::scoped_lock lock{mutex_};
    std::erase_if(warned_of_, [&](const std::string& one) { return !identities.contains(one); });
    std::erase_if(met_,
                  [&](const Damage& one) { return !identities.contains(identity_of_damage(one)); });
}

std::vector<Damage> KnownDamage::stored(const Txn& snapshot) {
    return StoredDamage::read(snapshot).list;
}

void KnownDamage::store(Txn& transaction, const std::vector<Damage>& damage) {
    FieldWriter writer;
    writer(StoredDamage::read(transaction).revision + 1);
    for (const Damage& one : std::span{damage}.first(std::min(damage.size(), most_listed))) {
        writer(one.message, one.feed, one.after, one.through);
    }
    save_bytes(transaction, keys::damage, writer.bytes());
}

} // namespace feedlog
