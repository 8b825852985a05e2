#pragma once

// The JSON of an append's options and of a transaction. Each reader throws `invalid_argument` for
// an unknown member or a bad value.

#include <feedlog/endpoint.hpp>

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

/// Says why an append was not accepted.
std::string describe_refusal(const AppendOptions& options, const AppendResult& result);

/// Whether the refusal was for `if_tip` or `if_exists`, and not for `if_none_after`.
bool is_tip_mismatch(const AppendOptions& options, const AppendResult& result);

} // namespace feedlog
