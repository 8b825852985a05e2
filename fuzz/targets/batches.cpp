#include "internal/decoding.hpp"
#include "oracle.hpp"
#include "target.hpp"

#include <feedlog/drafts.hpp>
#include <feedlog/transit.hpp>

namespace feedlog::fuzz {
namespace {

void check_event(const Event& event) {
    require_json(event.json());
    require(event.json().find_first_of("\r\n") == std::string_view::npos, "an event is one line");
    require(!event.position().is_oldest() && !event.position().is_tip(),
            "a reader can go on from every event");
    const std::string marked = Origin{{.place = "http://feed"}}.mark(event);
    require(decode_batch("[" + marked + "]")[0].attribute("originid").has_value() ||
                !unless_refused({ErrorCode::invalid_event}, [&] { return Drafts::parse(marked); }),
            "a marked event has an origin, unless no feed would take it");
    unless_refused({ErrorCode::invalid_event}, [&] { return EventParts::of(event.json()); });
}

} // namespace

void batches(std::string_view input) {
    const auto batch =
        unless_refused({ErrorCode::bad_response}, [&] { return decode_batch(input); });
    if (!batch) {
        return;
    }
    if (!batch->cut()) {
        require_json(unmarked(input));
    }
    require_json(batch->json());
    const Batch again = decode_batch(batch->json());
    require(again.json() == batch->json() && again.size() == batch->size() && !again.cut(),
            "a batch is a fixed point");
    require(batch->empty() || batch->position() == (*batch)[batch->size() - 1].position(),
            "the position is the last event's");
    for (const Event& event : *batch) {
        check_event(event);
    }
}

} // namespace feedlog::fuzz
