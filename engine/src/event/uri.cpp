#include "internal/uri.hpp"

#include "base/unicode.hpp"

#include <boost/url/grammar/alnum_chars.hpp>
#include <boost/url/grammar/alpha_chars.hpp>
#include <boost/url/grammar/hexdig_chars.hpp>
#include <boost/url/ipv6_address.hpp>
#include <fmt/format.h>

#include <algorithm>

// A URL parser only says that a text is invalid, and an encoder escapes a valid `%20` again. This
// file finds the bytes at fault, so that all others keep their spelling.

namespace feedlog {
namespace {

namespace grammar = boost::urls::grammar;

/// The unreserved characters, the sub-delimiters, `/` and `?`, which are valid wherever they stand.
constexpr auto always_valid = table_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                       "0123456789-._~!$&'()*+,;=/?");

/// The text from its first byte that is not always valid.
std::string_view from_first_special(std::string_view text) {
    return {
        std::find_if_not(text.begin(), text.end(), [](unsigned char c) { return always_valid[c]; }),
        text.end()};
}

bool is_escape_at(std::string_view text, std::size_t at) {
    return text[at] == '%' && at + 2 < text.size() && grammar::hexdig_chars(text[at + 1]) &&
           grammar::hexdig_chars(text[at + 2]);
}

/// The size of the scheme with its colon, or 0 if there is none.
std::size_t scheme_size(std::string_view text) {
    if (text.empty() || !grammar::alpha_chars(text[0])) {
        return 0;
    }
    const auto* const end = std::ranges::find_if_not(
        text, [](char c) { return grammar::alnum_chars(c) || c == '+' || c == '-' || c == '.'; });
    return end != text.end() && *end == ':' ? static_cast<std::size_t>(end - text.begin()) + 1 : 0;
}

/// Takes all that comes before the next `/`, `?` or `#` off the front of `text`.
std::string_view take_segment(std::string_view& text) {
    const std::string_view segment{text.begin(), std::ranges::find_if(text, [](char c) {
                                       return c == '/' || c == '?' || c == '#';
                                   })};
    text.remove_prefix(segment.size());
    return segment;
}

/// Goes through a text from left to right, and copies it only if a byte must be encoded.
class UriCorrector {
public:
    explicit UriCorrector(std::string_view text) : uncopied_{text} {}

    /// Checks the next part of the text. `delimiters` are those of `:` and `@` that it may hold.
    void check(std::string_view part, std::string_view delimiters) {
        for (; !(part = from_first_special(part)).empty(); part.remove_prefix(1)) {
            if (std::ranges::count(delimiters, part[0]) == 0 && !is_escape_at(part, 0)) {
                encode(part.begin());
            }
        }
    }

    /// Checks `user@host:port`, in which only the host must be there.
    void check_authority(std::string_view host) {
        if (const std::size_t at = host.rfind('@'); at != std::string_view::npos) {
            check(host.substr(0, at), ":");
            host.remove_prefix(at + 1);
        }
        if (const std::size_t colon = host.rfind(':');
            colon != std::string_view::npos &&
            std::ranges::all_of(host.substr(colon + 1), is_digit)) {
            host = host.substr(0, colon);
        }
        if (!host.starts_with('[') || !host.ends_with(']') ||
            !boost::urls::parse_ipv6_address(host.substr(1, host.size() - 2))) {
            check(host, "");
        }
    }

    std::optional<std::string> result() const {
        return copy_.empty() ? std::nullopt : std::optional{copy_ + std::string{uncopied_}};
    }

private:
    [[gnu::noinline]] void encode(const char* byte) {
        copy_.append(uncopied_.begin(), byte);
        copy_ += fmt::format("%{:02X}", static_cast<unsigned char>(*byte));
        uncopied_ = {byte + 1, uncopied_.end()};
    }

    std::string copy_;
    std::string_view uncopied_;
};

/// The number of bytes that the text stands for once its escapes are undone.
std::size_t unescaped_size(std::string_view text) {
    std::size_t size = 0;
    for (std::size_t at = 0; at < text.size(); at += is_escape_at(text, at) ? 3U : 1U) {
        ++size;
    }
    return size;
}

/// Where the text is once `bytes` bytes have passed, if an escape counts as one.
std::size_t offset_after(std::string_view text, std::size_t bytes) {
    std::size_t at = 0;
    for (; bytes > 0 && at < text.size(); --bytes) {
        at += is_escape_at(text, at) ? 3U : 1U;
    }
    return at;
}

} // namespace

[[gnu::flatten]] std::optional<std::string> corrected_uri_reference(std::string_view text) {
    const std::size_t scheme = scheme_size(text);
    if (from_first_special(text.substr(scheme)).empty()) {
        return std::nullopt;
    }
    UriCorrector corrector{text};
    text.remove_prefix(scheme);
    if (text.starts_with("//")) {
        text.remove_prefix(2);
        corrector.check_authority(take_segment(text));
    } else if (scheme == 0) {
        // A colon here would make a scheme of what comes before it.
        corrector.check(take_segment(text), "@");
    }
    const std::size_t hash = text.find('#');
    corrector.check(text.substr(0, hash), ":@");
    if (hash != std::string_view::npos) {
        corrector.check(text.substr(hash + 1), ":@");
    }
    return corrector.result();
}

std::string to_uri_reference(std::string_view text) {
    return corrected_uri_reference(text).value_or(std::string{text});
}

bool is_uri(std::string_view text) {
    const std::size_t scheme = scheme_size(text);
    return scheme != 0 && scheme < text.size() && text[scheme] != '?' && text[scheme] != '#' &&
           !corrected_uri_reference(text);
}

// How a byte is encoded depends on its place in the URI, so a prefix or a suffix cannot be encoded
// alone. These two functions substitute it into the source, and check that the result is the same
// source.

bool source_starts_with(std::string_view source, std::string_view prefix) {
    const std::string whole = to_uri_reference(source);
    const std::size_t rest = offset_after(whole, unescaped_size(prefix));
    return to_uri_reference(std::string{prefix} + whole.substr(rest)) == whole;
}

bool source_ends_with(std::string_view source, std::string_view suffix) {
    const std::string whole = to_uri_reference(source);
    const std::size_t size = unescaped_size(whole);
    const std::size_t start = offset_after(whole, size - std::min(size, unescaped_size(suffix)));
    return to_uri_reference(whole.substr(0, start).append(suffix)) == whole;
}

} // namespace feedlog
