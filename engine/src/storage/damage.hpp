#pragma once

// Damage is reported where it is met, whether or not the error reaches a caller. The code that
// meets it knows only records, so it leaves a note with its thread. The end of the thread's
// transaction passes those notes to the file's listener.

#include <feedlog/error.hpp>
#include <feedlog/log.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace feedlog {

/// It runs on any thread, and must not throw, block or use the log.
using DamageListener = std::function<void(const Damage&)>;

void note_damage(Damage damage);

/// Drops the notes so far, since that damage is being repaired.
void forget_damage();

/// The error for damage that costs no known range of events. It is noted too.
Error noted_damage(const std::string& message);

/// Passes what this thread notes during its lifetime to a listener.
class DamageCollector {
public:
    DamageCollector() = default;
    explicit DamageCollector(const DamageListener& listener);

private:
    static void pass_notes(const DamageListener* listener);

    std::unique_ptr<const DamageListener, void (*)(const DamageListener*)> listener_{nullptr,
                                                                                     pass_notes};
};

/// What to do about damage to the tree itself, as the end of a sentence.
inline constexpr const char* salvage_advice = "`feedlog verify --salvage` copies all that is left";

/// LMDB has refused a call, or must not be called again. The transaction is of no further use.
class LmdbFailure : public Error {
public:
    explicit LmdbFailure(const Error& cause) : Error{cause} {}
};

/// A page of the tree is not what its parent points to, so the records below it cannot be read.
class DamagedPage : public Error {
public:
    explicit DamagedPage(std::uint64_t page, std::optional<std::string> next_key = {});

    /// The lowest key above those records, unless they are the last.
    const std::optional<std::string>& next_key() const { return next_key_; }

private:
    std::optional<std::string> next_key_;
};

} // namespace feedlog
