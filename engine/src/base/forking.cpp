#include "base/forking.hpp"

#include <unistd.h>

namespace feedlog {

namespace {

struct Ancestry {
    Ancestry() {
        ::pthread_atfork(nullptr, nullptr, [] { ++process_wide<Ancestry>().forks; });
    }
    std::uint64_t forks = 0;
};

} // namespace

ProcessId this_process() {
    return {::getpid(), process_wide<Ancestry>().forks};
}

} // namespace feedlog
