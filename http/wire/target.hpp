#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// Undoes each `%XX` once. A `%` that starts no escape stays.
std::string percent_decode(std::string_view text);

/// The parameters of a URL. As in a form, `+` is a space. Characters that should have been escaped
/// are taken as they are, since browsers and `curl -g` send them so.
class Query {
public:
    struct Parameter {
        std::string name;
        std::string value;
    };

    explicit Query(std::string_view text);

    const std::vector<Parameter>& parameters() const noexcept { return parameters_; }

    /// Throws if the parameter is repeated.
    std::optional<std::string_view> get(std::string_view name) const;

    /// Every value of a parameter that may be repeated.
    std::vector<std::string> all(std::string_view name) const;

    /// Whether the parameter is given alone or as `true`. Throws unless it is that or `false`.
    bool flag(std::string_view name) const;

    void remove(std::string_view name);

private:
    std::vector<Parameter> parameters_;
};

struct Target {
    /// Throws unless `text` starts with a slash.
    static Target parse(std::string_view text);

    std::vector<std::string> segments; ///< Split before decoding, so `%2F` is no separator.
    Query query;
};

} // namespace feedlog::http
