#include "storage/damage.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

namespace feedlog {

namespace {

/// A long check meets any amount of damage, and lists it by itself.
constexpr std::size_t max_notes = 100;

thread_local std::unique_ptr<std::vector<Damage>> notes;

} // namespace

void note_damage(Damage damage) {
    if (!notes) {
        notes = std::make_unique<std::vector<Damage>>();
    }
    if (notes->size() < max_notes) {
        notes->push_back(std::move(damage));
    }
}

void forget_damage() {
    notes.reset();
}

Error noted_damage(const std::string& message) {
    note_damage({message});
    return {ErrorCode::damaged, message};
}

DamageCollector::DamageCollector(const DamageListener& listener)
    : listener_{&listener, pass_notes} {
    forget_damage();
}

void DamageCollector::pass_notes(const DamageListener* listener) {
    if (const auto taken = std::move(notes)) {
        for (const Damage& damage : *taken) {
            (*listener)(damage);
        }
    }
}

DamagedPage::DamagedPage(std::uint64_t page, std::optional<std::string> next_key)
    : Error{noted_damage(
          fmt::format("the file's tree is damaged at page {}: {}", page, salvage_advice))},
      next_key_{std::move(next_key)} {}

} // namespace feedlog
