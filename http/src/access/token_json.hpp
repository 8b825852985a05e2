#pragma once

// Both parsers throw `invalid_argument`. A secret may be anywhere in a text that is wrong, so their
// messages repeat nothing of it.

#include <feedlog/tokens.hpp>

#include <string_view>
#include <vector>

namespace feedlog::http {

/// Reads `{"name", "scopes", "feeds", "expiresAt"}`.
Token parse_token(std::string_view text);

/// A token whose secret an operator chose.
struct FileToken {
    Digest digest{};
    Token token{};
};

/// Reads an array of such objects, each with its secret as `token`.
std::vector<FileToken> parse_tokens_file(std::string_view text);

} // namespace feedlog::http
