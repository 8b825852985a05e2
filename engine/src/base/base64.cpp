#include "internal/base64.hpp"

#include "base/unicode.hpp"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include <algorithm>

namespace feedlog {
namespace {

namespace iterators = boost::archive::iterators;
using Characters = std::string_view::const_iterator;

std::string_view without_padding(std::string_view base64) {
    return base64.substr(0, base64.find_last_not_of('=') + 1);
}

} // namespace

bool is_base64(std::string_view text) {
    // A table, since the branches of a comparison cannot be predicted on encoded bytes.
    static constexpr auto alphabet =
        table_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    const std::string_view digits = without_padding(text);
    return text.size() % 4 == 0 && text.size() - digits.size() <= 2 &&
           std::ranges::all_of(digits, [](unsigned char c) { return alphabet[c]; });
}

std::size_t decoded_size(std::string_view base64) {
    return without_padding(base64).size() * 3 / 4;
}

std::string to_base64(std::string_view bytes) {
    using Encoder = iterators::base64_from_binary<iterators::transform_width<Characters, 6, 8>>;
    std::string text{Encoder{bytes.begin()}, Encoder{bytes.end()}};
    text.resize((bytes.size() + 2) / 3 * 4, '=');
    return text;
}

std::optional<std::string> from_base64(std::string_view text) {
    if (!is_base64(text)) {
        return std::nullopt;
    }
    iterators::transform_width<iterators::binary_from_base64<Characters>, 8, 6> next{text.begin()};
    std::string bytes(decoded_size(text), '\0');
    for (char& byte : bytes) {
        byte = *next;
        ++next;
    }
    return bytes;
}

} // namespace feedlog
