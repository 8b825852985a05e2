#include "wire/base64.hpp"

#include <feedlog/error.hpp>

#include <openssl/evp.h>

#include <limits>

namespace feedlog::http {

std::string base64(std::string_view bytes) {
    if (bytes.size() > std::numeric_limits<int>::max() / 2) {
        throw Error{ErrorCode::too_large, "binary data of 1 GiB or more cannot be an event", 0};
    }
    std::string text((bytes.size() + 2) / 3 * 4, '\0');
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                    reinterpret_cast<const unsigned char*>(bytes.data()),
                    static_cast<int>(bytes.size()));
    return text;
}

} // namespace feedlog::http
