#include "filter/cache.hpp"

#include "internal/forking.hpp"

#include <mutex>
#include <optional>
#include <unordered_map>

namespace feedlog {

namespace {

class FilterCache {
public:
    std::optional<Filter> find(const std::string& json) {
        const std::scoped_lock lock{mutex_};
        const auto found = filters_.find(json);
        return found == filters_.end() ? std::nullopt : std::optional{found->second};
    }

    void keep(const std::string& json, const Filter& filter) {
        const std::scoped_lock lock{mutex_};
        while (regexes_ + filter.regexes() > max_regexes && !filters_.empty()) {
            regexes_ -= filters_.begin()->second.regexes();
            filters_.erase(filters_.begin());
        }
        regexes_ += filters_.emplace(json, filter).second ? filter.regexes() : 0;
    }

private:
    static constexpr std::size_t max_regexes = 1024;

    std::mutex& mutex_ = process_mutex<FilterCache>();
    std::unordered_map<std::string, Filter> filters_;
    std::size_t regexes_ = 0;
};

} // namespace

Filter compiled_filter(const std::string& json) {
    auto& cache = process_wide<FilterCache>();
    if (const auto kept = cache.find(json)) {
        return *kept;
    }
    Filter filter = Filter::parse(json);
    if (filter.regexes() > 0) {
        cache.keep(json, filter);
    }
    return filter;
}

} // namespace feedlog
