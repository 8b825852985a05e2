#pragma once

#include <string>
#include <string_view>

namespace feedlog::http {

std::string base64(std::string_view bytes);

} // namespace feedlog::http
