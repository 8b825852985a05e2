#include "internal/forking.hpp"

#include <unistd.h>

namespace feedlog {

namespace {

struct ForkCount {
    ForkCount() {
        ::pthread_atfork(nullptr, nullptr, [] { ++process_wide<ForkCount>().forks; });
    }
    std::uint64_t forks = 0;
};

} // namespace

ProcessId this_process() {
    return {::getpid(), process_wide<ForkCount>().forks};
}

} // namespace feedlog
