#pragma once

// State of the whole process, kept so that another thread may fork at any moment.

#include <pthread.h>

#include <cstdint>
#include <mutex>

namespace feedlog {

/// Distinguishes a process from those that it was forked from.
using ProcessId = std::uint64_t;
ProcessId this_process();

/// The mutex of a process-wide singleton. `fork` locks it first, so that a child finds it unlocked
/// and the object consistent. Never hold two of these at once.
template <class Owner>
std::mutex& process_mutex() {
    static constinit std::mutex mutex;
    [[maybe_unused]] static const int registered =
        ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return mutex;
}

template <class Object>
Object& process_wide();

/// Constructs the singleton at load time. A child that was forked during a lazy initialization
/// would wait for it for ever.
template <class Object>
inline const Object* const made_at_load = &process_wide<Object>();

/// The one object of its class. It is never destroyed, since threads and static logs may outlast
/// it.
template <class Object>
Object& process_wide() {
    static_cast<void>(&made_at_load<Object>);
    static auto* const instance = new Object;
    return *instance;
}

} // namespace feedlog
