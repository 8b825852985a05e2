#pragma once

// The handlers that the route table names, by source file. Each is called on a event loop once
// the request is authorised, and must not block: slow work goes to a pool through `defer`. An
// exception becomes a problem response.

#include "service/call.hpp"

namespace feedlog::http {

// read.cpp
Outcome read_events(Call& call);
Outcome get_event(Call& call);

// append.cpp
Outcome append_events(Call& call);
Outcome get_producer(Call& call);
Outcome forget_producer(Call& call);

// webhooks.cpp
Outcome receive_webhook(Call& call);
Outcome allow_deliveries(Call& call);

/// Throws what a wrong signature does if the feed has none.
Webhook webhook_of(const Log& log, std::string_view feed);

// transactions.cpp
Outcome commit_transaction(Call& call);

// scheduled.cpp
Outcome schedule_events(Call& call);
Outcome list_scheduled(Call& call);
Outcome cancel_scheduled(Call& call);

// manage.cpp
Outcome list_feeds(Call& call);
Outcome get_info(Call& call);
Outcome get_settings(Call& call);
Outcome put_settings(Call& call);
Outcome patch_settings(Call& call);
Outcome check_health(Call& call);

// removal.cpp
Outcome trim_feed(Call& call);
Outcome erase_events(Call& call);
Outcome compact_feed(Call& call);
Outcome drop_feed(Call& call);
Outcome list_erasures(Call& call);
Outcome shrink_file(Call& call);

// cursors.cpp
Outcome list_cursors(Call& call);
Outcome get_cursor(Call& call);
Outcome put_cursor(Call& call);
Outcome delete_cursor(Call& call);

// groups.cpp
Outcome list_groups(Call& call);
Outcome get_group(Call& call);
Outcome put_group(Call& call);
Outcome delete_group(Call& call);
Outcome claim_events(Call& call);
Outcome ack_events(Call& call);
Outcome nack_events(Call& call);
Outcome extend_claim(Call& call);
Outcome release_events(Call& call);
Outcome list_parked(Call& call);
Outcome discard_parked(Call& call);
Outcome retry_parked(Call& call);

// subscriptions.cpp
Outcome list_subscriptions(Call& call);
Outcome get_subscription(Call& call);
Outcome start_subscription(Call& call);
Outcome stop_subscription(Call& call);
Outcome restart_subscription(Call& call);

// tokens.cpp
Outcome list_tokens(Call& call);
Outcome create_token(Call& call);
Outcome revoke_token(Call& call);

// backup.cpp
Outcome get_backup(Call& call);

} // namespace feedlog::http
