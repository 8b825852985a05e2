#include "internal/forking.hpp"

#include <sys/mman.h>

#include <atomic>
#include <new>

namespace feedlog {

namespace {

/// Keeps the process's id where a child finds zero. That spares each transaction a system call.
class Identity {
public:
    Identity() {
        void* const page = ::mmap(nullptr, sizeof *id_, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) {
            throw std::bad_alloc{};
        }
        id_ = new (page) std::atomic<ProcessId>{0};
        // The handler covers `fork`. The advice covers a bare `clone`, which runs no handler.
        ::pthread_atfork(nullptr, nullptr, [] { *process_wide<Identity>().id_ = 0; });
        ::madvise(page, sizeof *id_, MADV_WIPEONFORK);
    }

    ProcessId get() {
        if (ProcessId none = 0; *id_ == none) {
            id_->compare_exchange_strong(none, ++latest_);
        }
        return *id_;
    }

private:
    std::atomic<ProcessId>* id_;
    std::atomic<ProcessId> latest_ = 0; ///< A child inherits it, and so goes above its ancestors.
};

} // namespace

ProcessId this_process() {
    return process_wide<Identity>().get();
}

} // namespace feedlog
