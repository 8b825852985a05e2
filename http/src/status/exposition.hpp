#pragma once

#include <feedlog/statistics.hpp>

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace feedlog::http {

/// A family of series. All its texts are literals.
struct Metric {
    std::string_view name; ///< Without `feedlog_`. A counter's ends in `_total`.
    std::string_view help;
};

/// Builds Prometheus's text format. Series may come in any order, and are grouped by metric.
class Exposition {
public:
    static constexpr std::string_view media_type = "text/plain; version=0.0.4; charset=utf-8";

    /// Names are literals, and values are any UTF-8.
    using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

    void add(const Metric& metric, std::uint64_t value, Labels labels = {});

    /// In seconds.
    void add(const Metric& metric, Duration value, Labels labels = {});

    void add(const Metric& metric, const Histogram& histogram);

    std::string text() const;

private:
    std::string& family(const Metric& metric, std::string_view type);
    void add_sample(const Metric& metric, std::string_view value, Labels labels);

    std::map<std::string_view, std::string> families_;
};

} // namespace feedlog::http
