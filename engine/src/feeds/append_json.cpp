#include "internal/append_json.hpp"

#include "base/errors.hpp"
#include "base/json_members.hpp"

namespace feedlog {

namespace {

constexpr std::size_t max_parts = 1000;

std::vector<std::string_view> with_option_names(std::vector<std::string_view> names) {
    names.insert(names.end(),
                 {"ifNoneAfter", "ifSubject", "ifFilter", "ifTip", "producer", "sequence"});
    return names;
}

AppendOptions options_in(const Members& members) {
    members.refuse_null("ifNoneAfter");
    members.refuse_null("ifTip");
    AppendOptions options{.if_tip = members.parsed("ifTip", example_id, Id::parse),
                          .if_subject = members.texts("ifSubject")};
    if (const auto position = members.parsed("ifNoneAfter", example_id, Id::parse)) {
        options.if_none_after = *position;
    }
    if (const auto filter = members.value("ifFilter")) {
        require(options.if_none_after.has_value(), "ifFilter needs ifNoneAfter");
        options.if_filter = Filter::parse(filter->text);
    }
    const auto producer = members.text("producer", "checkout-1");
    require(producer.has_value() == members.value("sequence").has_value(),
            "give both producer and sequence, or neither");
    if (producer) {
        options.producer = {*producer, members.number<std::uint64_t>("sequence", 0)};
    }
    return options;
}

std::string name_in(const Members& members, const char* member, std::string_view example) {
    auto name = members.text(member, example);
    if (!name) {
        throw Members::refusal(member, "is missing");
    }
    check_name(member, *name);
    return std::move(*name);
}

TransactionRequest::Append append_in(std::string_view json, const DraftOptions& options) {
    const Members members{json, with_option_names({"feed", "events"})};
    const auto events = members.value("events");
    if (!events) {
        throw Members::refusal("events", "is missing");
    }
    return {name_in(members, "feed", "orders"), Drafts::parse(events->text, options),
            options_in(members)};
}

TransactionRequest::Advance advance_in(std::string_view json) {
    const Members members{json, {"feed", "cursor", "position", "version"}};
    members.refuse_null("version");
    const auto position = members.position("position");
    if (!position) {
        throw Members::refusal("position", "is missing");
    }
    return {name_in(members, "feed", "orders"), name_in(members, "cursor", "mailer"), *position,
            members.value("version") ? std::optional{members.number<std::uint64_t>("version", 0)}
                                     : std::nullopt};
}

/// What `read` makes of each element of the array `name`.
template <class Read>
auto parts_in(const Members& members, std::string_view name, const Read& read) {
    std::vector<std::invoke_result_t<Read, std::string_view>> parts;
    for (const JsonValue& part : members.elements(name, max_parts)) {
        try {
            parts.push_back(read(part.text));
        } catch (const Error& error) {
            throw Error{error.code(),
                        fmt::format("in {}[{}]: {}", name, parts.size(), error.what()),
                        error.index()};
        }
    }
    return parts;
}

} // namespace

AppendOptions parse_append_options(std::string_view json) {
    return options_in({json, with_option_names({})});
}

TransactionRequest parse_transaction(std::string_view json, const DraftOptions& options) {
    const Members members{json, {"append", "advance"}};
    require(members.value("append") || members.value("advance"),
            R"(a transaction needs "append" or "advance", each an array)");
    return {parts_in(members, "append",
                     [&](std::string_view part) { return append_in(part, options); }),
            parts_in(members, "advance", advance_in)};
}

Transaction take_transaction(const Log& log, TransactionRequest& request) {
    Transaction transaction;
    for (auto& [feed, drafts, options] : request.appends) {
        transaction.append(log.feed(feed), std::move(drafts), options);
    }
    for (const auto& [feed, cursor, position, version] : request.advances) {
        transaction.advance(log.feed(feed).key(), cursor, position, version);
    }
    return transaction;
}

// This is the hot path, so it builds no JSON tree.
std::string receipt_json(const AppendResult& result) {
    std::string body;
    body.reserve(64 + 24 * result.ids.size());
    body += R"({"ids":[)";
    std::string_view separator;
    for (const Id id : result.ids) {
        body.append(std::exchange(separator, ",")).append("\"").append(to_string(id)).append("\"");
    }
    body.append(R"(],"duplicates":)").append(std::to_string(result.duplicates));
    body.append(R"(,"skipped":)").append(std::to_string(result.skipped)).append("}");
    return body;
}

std::string to_json(const Committed& committed) {
    std::vector<std::string> appends(committed.appends.size());
    std::ranges::transform(committed.appends, appends.begin(), receipt_json);
    std::vector<std::string> cursors(committed.cursors.size());
    std::ranges::transform(committed.cursors, cursors.begin(),
                           [](const Cursor& cursor) { return to_json(cursor); });
    return fmt::format(R"({{"append":[{}],"advance":[{}]}})", fmt::join(appends, ","),
                       fmt::join(cursors, ","));
}

bool is_tip_mismatch(const AppendOptions& options, const AppendResult& result) {
    return !options.if_none_after || (options.if_tip && options.if_tip != result.tip) ||
           (options.if_exists && !options.if_tip && result.tip == Id{});
}

std::string describe_refusal(const AppendOptions& options, const AppendResult& result) {
    if (is_tip_mismatch(options, result)) {
        return options.if_tip
                   ? "the tip is " + to_string(result.tip) + ", not " + to_string(*options.if_tip)
                   : "the feed does not exist";
    }
    const Id after = options.if_none_after->id().value_or(Id{});
    if (result.conflict) {
        return fmt::format("the event {} matches the condition, and is after {}: read again",
                           to_string(*result.conflict), to_string(after));
    }
    return fmt::format("the position {} {}: read again", to_string(after),
                       after > result.tip ? "is past the feed's tip"
                                          : "has a gap after it, or was discarded by a restore");
}

std::string describe_refusal(const TransactionRequest& request, const Refusal& refusal) {
    if (refusal.conflicts_with_itself) {
        return "an earlier append of this transaction matches the condition: join the two";
    }
    if (refusal.append) {
        return describe_refusal(request.appends.at(*refusal.append).options, refusal.result);
    }
    const auto& advance = request.advances.at(refusal.advance.value());
    return fmt::format("the cursor {} is not at the version {}: load it again",
                       quote(advance.cursor), advance.version.value_or(0));
}

} // namespace feedlog
