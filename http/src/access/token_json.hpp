#pragma once

// Both parsers throw `invalid_argument`. Their messages never quote the input, since malformed
// input may have a secret anywhere.

#include <feedlog/tokens.hpp>

#include <string_view>
#include <vector>

namespace feedlog::http {

/// Reads `{"name", "scopes", "feeds", "expiresAt"}`.
Token parse_token(std::string_view text);

/// An entry of the tokens file, whose secret the operator chose.
struct FileToken {
    Digest digest{};
    Token token{};
};

/// Reads an array of such objects, each with its secret as `token`.
std::vector<FileToken> parse_tokens_file(std::string_view text);

} // namespace feedlog::http
