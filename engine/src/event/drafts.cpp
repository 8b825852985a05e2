#include "base/errors.hpp"
#include "event/validator.hpp"

#include <feedlog/drafts.hpp>
#include <feedlog/input.hpp>

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

namespace feedlog {
namespace {

void add_if_given(Validator& validator, std::string_view name, std::string_view text) {
    if (!text.empty()) {
        validator.add_text(name, text);
    }
}

void add_extension(Validator& validator, const NewEvent::Extension& extension) {
    const auto& [name, value] = extension;
    if (const auto* text = std::get_if<std::string>(&value)) {
        validator.add_text(name, *text);
    } else if (const auto* flag = std::get_if<bool>(&value)) {
        validator.add(name, JsonScanner{*flag ? "true" : "false"}.value());
    } else {
        const auto digits = validator.keep(std::to_string(std::get<std::int32_t>(value)));
        validator.add(name, JsonScanner{digits}.value());
    }
}

JsonValue read_data(std::string_view json) {
    try {
        JsonScanner scanner{json, 1};
        const JsonValue data = scanner.value();
        scanner.expect_end();
        return data;
    } catch (const InvalidInput& refusal) {
        throw refusal.within(R"(in "data", which must be JSON text)");
    }
}

} // namespace

Drafts Drafts::parse(std::string_view input, DraftOptions options) {
    Drafts drafts{options};
    drafts.members_.reserve(input.size());
    InputParser parser;
    parser.write(input, drafts);
    parser.finish(drafts);
    return drafts;
}

void Drafts::add(const NewEvent& event) {
    try {
        Validator validator{*this};
        add_if_given(validator, "type", event.type);
        add_if_given(validator, "id", event.id);
        add_if_given(validator, "source", event.source);
        add_if_given(validator, "subject", event.subject);
        add_if_given(validator, "time", event.time);
        add_if_given(validator, "datacontenttype", event.datacontenttype);
        add_if_given(validator, "dataschema", event.dataschema);
        for (const auto& extension : event.extensions) {
            add_extension(validator, extension);
        }
        if (!event.data.empty()) {
            validator.add("data", read_data(event.data));
        }
        add_if_given(validator, "data_base64", event.data_base64);
        validator.commit();
    } catch (const InvalidInput& refusal) {
        throw refusal.of_event(size());
    }
}

void Drafts::add_json(std::string_view json) {
    try {
        JsonScanner scanner{json};
        Validator validator{*this};
        validator.read(scanner);
        scanner.expect_end();
        validator.commit();
    } catch (const InvalidInput& refusal) {
        throw refusal.of_event(size());
    }
}

void Drafts::add_all(const Drafts& other) {
    require(!options_.keep_ids && !other.options_.keep_ids,
            "drafts that keep their ids cannot be joined");
    const std::size_t shift = members_.size();
    members_ += other.members_;
    for (std::size_t index = 0, count = other.size(); index < count; ++index) {
        Entry entry = other.entries_[index];
        entry.members.offset += shift;
        entry.source.offset += shift;
        entry.origin_id.offset += shift;
        entry.subject.offset += shift;
        entries_.push_back(entry);
    }
}

void Drafts::identify_last() {
    if (empty() || entries_.back().origin_id.size > 0) {
        return;
    }
    // Each UUID comes from the kernel, so there is no state that a fork could copy.
    const std::string value = '"' + to_string(boost::uuids::random_generator{}()) + '"';
    members_ += R"(,"originid":)" + value;
    Entry& entry = entries_.back();
    entry.origin_id = {members_.size() - value.size(), value.size()};
    entry.members.size = members_.size() - entry.members.offset;
}

Draft Drafts::operator[](std::size_t index) const {
    const Entry& entry = entries_.at(index);
    const auto view = [this](Span span) {
        return std::string_view{members_.data() + span.offset, span.size};
    };
    return {view(entry.members), view(entry.source), view(entry.origin_id), entry.has_time,
            entry.kept_id,       entry.has_dead_id,  view(entry.subject)};
}

void Drafts::clear() noexcept {
    start_next_chunk();
    last_kept_id_ = {};
}

void Drafts::start_next_chunk() noexcept {
    members_.clear();
    entries_.clear();
}

Drafts Drafts::slice(std::size_t first, std::size_t last) const {
    Drafts part{options_};
    for (; first < last; ++first) {
        Entry entry = entries_.at(first);
        const Span members = entry.members;
        for (Span* span : {&entry.members, &entry.source, &entry.origin_id, &entry.subject}) {
            span->offset =
                span->size == 0 ? 0 : span->offset - members.offset + part.members_.size();
        }
        part.members_.append(members_, members.offset, members.size);
        part.entries_.push_back(entry);
        part.last_kept_id_ = entry.kept_id;
    }
    return part;
}

} // namespace feedlog
