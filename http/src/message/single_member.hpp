#pragma once

#include "wire/request.hpp"

#include <feedlog/error.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// Parses a request body that must be a JSON object with exactly one member, such as `{"keep": 5}`.
/// Any mismatch throws `invalid_argument`, with `usage` in the message. The request and `usage`
/// must outlive this object.
class SingleMember {
public:
    SingleMember(const Request& request, std::string_view usage);

    const std::string& name() const noexcept { return name_; }

    /// The value, spelled as it was sent.
    std::string_view json() const noexcept { return json_; }

    std::string text() const;
    std::vector<std::string> texts() const;
    std::uint64_t count() const;
    bool flag() const;

    /// The error for a member name that the route does not accept.
    Error unknown() const;

private:
    Error invalid_body(const std::string& cause) const;
    Error wrong_type(std::string_view expected) const;

    std::string_view usage_;
    std::string name_;
    std::string_view json_;
};

} // namespace feedlog::http
