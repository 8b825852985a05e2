#include "internal/part_matcher.hpp"

#include "base/errors.hpp"

#include <re2/re2.h>

#include <memory>

namespace feedlog {

std::function<bool(std::string_view)> part_matcher(std::string_view part) {
    constexpr std::size_t max_bytes = 1000;
    require(part.size() <= max_bytes, "a search has at most 1000 bytes");
    RE2::Options options{RE2::Quiet};
    options.set_literal(true);
    options.set_case_sensitive(false);
    const auto pattern = std::make_shared<const RE2>(std::string{part}, options);
    require(pattern->ok(), "a search must be UTF-8");
    return [pattern](std::string_view name) {
        return RE2::PartialMatch({name.data(), name.size()}, *pattern);
    };
}

} // namespace feedlog
