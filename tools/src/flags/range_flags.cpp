#include "flags/range_flags.hpp"

#include "console/output.hpp"
#include "flags/values.hpp"

#include <stdexcept>

namespace feedlog::tools {

std::vector<Parameter> RangeFlags::parameters() {
    const std::vector<Parameter> bounds{
        {"--after", "ID", "Start after this id, or at the `tip`",
         into(range_.after, parse_position)},
        {"--through", "ID", "End with this id", into(range_.through, Id::parse)},
        {"--since", "TIME", "Start at this append time: RFC 3339, a date, or an age such as 15m",
         into(range_.since, parse_time_or_age)},
        {"--until", "TIME", "End before this append time", into(range_.until, parse_time_or_age)},
    };
    const std::vector<Parameter> counts{
        {"--last", "N", "Only the newest N of those", into(range_.last, parse_count)},
        {"--limit", "N", "Stop after N events", into(range_.limit, parse_count)},
    };
    return in_group("Range", bounds + filter_parameters() + counts);
}

std::vector<Parameter> RangeFlags::filter_parameters() {
    return {
        {"--type", "TYPE", "Only events of this type. Repeat it for any of several",
         each_into(types_, parse_text), Occurs::repeatedly},
        {"--subject", "SUBJECT", "Only events with this subject, likewise",
         each_into(subjects_, parse_text), Occurs::repeatedly},
        {"--source", "URI", "Only events from this source, likewise",
         each_into(sources_, parse_text), Occurs::repeatedly},
        {"--filter", "JSON", R"(Only events that match, as in {"prefix":{"type":"order."}})",
         into(range_.filter, Filter::parse)},
    };
}

Range RangeFlags::range() const {
    Range range = range_;
    range.filter = Filter::any_of("type", types_) && Filter::any_of("subject", subjects_) &&
                   Filter::any_of("source", sources_) && range_.filter;
    return range;
}

bool RangeFlags::is_given() const {
    return !range_.after.is_oldest() || range_.through || range_.since || range_.until ||
           range_.last || range_.limit || !range().filter.empty();
}

Parameter GapFlag::parameter() {
    return {"--on-gap", "continue|stop", "If events were removed unread: warn (default), or fail",
            into(choice_, one_of({"continue", "stop"}))};
}

std::function<void(const Position&, Id)> GapFlag::handler() const {
    return [flag = *this](const Position& after, Id through) {
        flag.report("events" + (after.is_oldest() ? "" : " after " + to_string(after)) +
                    " through " + to_string(through) + " were removed");
    };
}

std::function<void(const Position&, Id)> GapFlag::rewind_handler() const {
    return [flag = *this](const Position& shared, Id position) {
        flag.report("the feed was rewound: a restore has discarded the events after " +
                    to_string(shared) + " through " + to_string(position));
    };
}

void GapFlag::report(const std::string& loss) const {
    if (stops()) {
        throw std::runtime_error{loss + ", and --on-gap is stop"};
    }
    warn(loss);
}

} // namespace feedlog::tools
