#pragma once

// Base64 as in RFC 4648: the standard alphabet, padded, on one line.

#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

bool is_base64(std::string_view text);

/// The number of bytes that valid base64 stands for.
std::size_t decoded_size(std::string_view base64);

std::string to_base64(std::string_view bytes);

/// Returns nothing if `text` is not base64.
std::optional<std::string> from_base64(std::string_view text);

} // namespace feedlog
