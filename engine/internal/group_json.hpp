#pragma once

// The JSON of the HTTP API's groups. In a request, no text at all stands for `{}` and a `null`
// member for none. Each reader throws `invalid_argument` for an unknown member or a bad value.

#include <feedlog/error.hpp>
#include <feedlog/group.hpp>

#include <string>
#include <string_view>
#include <utility>

namespace feedlog {

/// A setting that is left out is that of `present`, and one that is `null` has its default.
GroupSettings parse_group_settings(std::string_view json, GroupSettings present = {});

/// Creates the group, or changes only the settings that `json` names, in one commit.
void patch_settings(const Group& group, std::string_view json);

ClaimOptions parse_claim(std::string_view json);
ClaimReceipt parse_ack(std::string_view json);
std::pair<ClaimReceipt, NackOptions> parse_nack(std::string_view json);
std::pair<ClaimReceipt, Duration> parse_extension(std::string_view json);

ParkedChoice parse_parked_choice(std::string_view json);

/// The error for a receipt that a group has refused.
Error claim_not_held();

/// It passes over members from a newer release.
GroupInfo parse_group_info(std::string_view json);

std::string to_json(const GroupInfo& info);
std::string to_json(const Claim& claim);
std::string to_json(const ParkedPage& page);

} // namespace feedlog
