#pragma once

#include <string>

namespace feedlog::http {

/// Whether a parsed URL has no port, or one from 1 to 65535. Boost.URL 1.81 wraps some larger ones.
bool has_sound_port(const auto& url) {
    return !url.has_port() ||
           (url.port_number() != 0 && std::to_string(url.port_number()) == url.port());
}

} // namespace feedlog::http
