#pragma once

// URIs as RFC 3986 defines them, for the attributes `source` and `dataschema`.

#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

/// The text with each byte percent-encoded that a URI reference cannot hold in that place, so that
/// `my app` gives `my%20app`. No value if the text is a URI reference already.
std::optional<std::string> corrected_uri_reference(std::string_view text);

/// The corrected text, or the text itself if it needs no correction. Two sources that give the same
/// result are spellings of one source.
std::string to_uri_reference(std::string_view text);

/// Whether the text is a URI reference that has a scheme, and a host or a path after it.
bool is_uri(std::string_view text);

/// Whether some spelling of `source` starts with `prefix`, or ends with `suffix`.
bool source_starts_with(std::string_view source, std::string_view prefix);
bool source_ends_with(std::string_view source, std::string_view suffix);

} // namespace feedlog
