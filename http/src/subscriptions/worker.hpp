#pragma once

#include "internal/subscription_run.hpp"

#include <feedlog/http/subscriptions.hpp>

#include <stop_token>

namespace feedlog::http {

/// Runs a subscription, and tries again after every failure, until the stop or until the run is no
/// longer current.
void run_subscription(const Log& log, const SubscriptionRun& run, const RunnerOptions& options,
                      const std::stop_token& stop);

/// Tells the operator something about a subscription.
void report_subscription_error(std::string_view name, std::string_view message,
                               const RunnerOptions& options);

} // namespace feedlog::http
