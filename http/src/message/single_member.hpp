#pragma once

#include "wire/request.hpp"

#include <feedlog/error.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// The member of a JSON body that must have exactly one. Whatever does not fit throws
/// `invalid_argument`, with `usage` as advice. The request and `usage` outlive it.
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

    /// What to throw for a name that the route does not take.
    Error unknown() const;

private:
    Error invalid_body(const std::string& cause) const;
    Error wrong_type(std::string_view expected) const;

    std::string_view usage_;
    std::string name_;
    std::string_view json_;
};

} // namespace feedlog::http
