#pragma once

#include "service/call.hpp"

namespace feedlog::http {

/// One page of those of `names`, which are in order, that exist. Other feeds are not even looked
/// at, so that no error can name one.
std::vector<FeedInfo> feeds_among(std::span<const std::string> names, const Log& log,
                                  const ListOptions& options);

Outcome list_feeds(Call& call);
Outcome get_info(Call& call);
Outcome get_settings(Call& call);
Outcome put_settings(Call& call);
Outcome patch_settings(Call& call);
Outcome check_health(Call& call);

} // namespace feedlog::http
