#pragma once

#include "transport.hpp"

#include <cstdint>

namespace feedlog::bridge {

// Both run until the job's stop or, with `once`, until they have caught up. They connect again
// after a transient failure, and return how many events they transferred.

std::uint64_t send_feed(const Log& log, const Feed& feed, Transport& transport, const Job& job);
std::uint64_t receive_feed(const Log& log, const Feed& feed, Transport& transport, const Job& job);

} // namespace feedlog::bridge
