#pragma once

// The JSON of an append's options and of a transaction. Each reader throws `invalid_argument` for
// an unknown member or a bad value.

#include <feedlog/log.hpp>

#include <string>
#include <vector>

namespace feedlog {

/// Reads an object with any of `ifNoneAfter`, `ifSubject`, `ifFilter`, `ifTip`, `producer` and
/// `sequence`.
AppendOptions parse_append_options(std::string_view json);

struct TransactionRequest {
    struct Append {
        std::string feed;
        Drafts drafts;
        AppendOptions options;
    };
    struct Advance {
        std::string feed;
        std::string cursor;
        Position position;
        std::optional<std::uint64_t> version;
    };

    std::vector<Append> appends;
    std::vector<Advance> advances;
};

/// A bad event throws as it does in `Drafts`. Each error names its part.
TransactionRequest parse_transaction(std::string_view json, const DraftOptions& options);

/// Moves the request's events into a transaction for this log.
Transaction take_transaction(const Log& log, TransactionRequest& request);

/// The JSON object with the ids of an append that was accepted.
std::string receipt_json(const AppendResult& result);

std::string to_json(const Committed& committed);

/// Says why an append or a transaction was not accepted.
std::string describe_refusal(const AppendOptions& options, const AppendResult& result);
std::string describe_refusal(const TransactionRequest& request, const Refusal& refusal);

/// Whether the refusal was for `if_tip` or `if_exists`, and not for `if_none_after`.
bool is_tip_mismatch(const AppendOptions& options, const AppendResult& result);

} // namespace feedlog
