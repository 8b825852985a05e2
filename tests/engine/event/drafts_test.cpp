#include "support/failure.hpp"

#include <feedlog/drafts.hpp>
#include <feedlog/event.hpp>

namespace feedlog {
namespace {

Drafts drafts_of(const std::string& json, DraftOptions options = {}) {
    Drafts drafts{options};
    drafts.add_json(json);
    return drafts;
}

std::string typed(const std::string& members) {
    return R"({"type":"t",)" + members + '}';
}

/// What is stored of these members, in an event that has a type besides.
std::string stored(const std::string& members, DraftOptions options = {}) {
    const std::string all{drafts_of(typed(members), options)[0].members};
    const std::string type = R"(,"type":"t")";
    REQUIRE(all.starts_with(type));
    return all == type ? "" : all.substr(type.size() + 1);
}

std::string member(const std::string& name, const std::string& value) {
    return '"' + name + "\":" + value;
}

std::string filler(std::size_t bytes) {
    return '"' + std::string(bytes, 'x') + '"';
}

std::string nested(std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
}

Event event_of(const std::string& json) {
    return Batch{{.json = '[' + json + ']', .ends = {json.size() + 1}}}[0];
}

} // namespace

TEST_CASE("a type is all that an event needs") {
    const Drafts drafts = drafts_of(R"({"type":"t"})");
    CHECK(drafts[0].members == R"(,"type":"t")");
    CHECK(drafts[0].source.empty());
    CHECK(drafts[0].origin_id.empty());
    CHECK_FALSE(drafts[0].has_time);
    CHECK_FAILS(drafts_of("{}"), invalid_event, R"("type" is missing)");
    CHECK_FAILS(drafts_of(R"({"type":null})"), invalid_event, R"("type" is missing)");
    CHECK_FAILS(drafts_of(R"({"type":""})"), invalid_event, R"("type" is empty)");
}

TEST_CASE("valid members are stored as they are given") {
    const std::string members = GENERATE(
        R"("source":"\/s","subject":"é","datacontenttype":"a/b","dataschema":"urn:x")",
        R"("time":"2026-12-25T10:00:00.123456789\u002B02:00")", R"("method":"PUT")",
        R"("method":"DELETE","subject":"s")", R"("method":"delete")", R"("method":7)",
        R"("z9":"","123":true,"a":false,"lo":-2147483648,"hi":2147483647)", R"("data":null)",
        R"("data":[19.90,1E400,-0,1e99999999999,123456789012345678901234567890])",
        R"("data":{"Z":"\u00e9\/\n\u0000\ud83d\ude00","A_":1,"A_":2})", R"("data_base64":"")",
        R"("data_base64":"\u002B/8=")", R"("data_base64":"YQ==")",
        R"("datacontenttype":"text/plain","data":"text")");
    CHECK(stored(members) == members);
}

TEST_CASE("the producer's id becomes originid unless the event has one") {
    CHECK(stored(R"("a":1,"id":"x","b":2)") == R"("a":1,"originid":"x","b":2)");
    CHECK(stored(R"("id":"x","originid":"y")") == R"("originid":"y")");
    CHECK(stored(R"("originid":"y","id":"x")") == R"("originid":"y")");
    CHECK(stored(R"("originid":null,"id":"x")") == R"("originid":"x")");
}

TEST_CASE("a draft tells its source and its origin id and whether it has a time") {
    Drafts drafts = drafts_of(typed(R"("originid":7,"id":"x")"));
    drafts.add_json(typed(R"("id":"x","source":"/s","time":"2026-12-25T10:00:00Z")"));
    CHECK(drafts[0].origin_id == "7");
    CHECK(drafts[1].origin_id == R"("x")");
    CHECK(drafts[1].source == R"("/s")");
    CHECK(drafts[1].has_time);
    CHECK(drafts[1].kept_id == Id{});
}

TEST_CASE("a space or a lower-case letter in a time is corrected") {
    const auto* time = GENERATE(R"("2026-12-25 10:00:00.5Z")", R"("2026-12-25t10:00:00.5Z")",
                                R"("2026-12-25T10:00:00.5z")", R"("2026-12-25\u002010:00:00.5z")");
    CHECK(stored(member("time", time)) == R"("time":"2026-12-25T10:00:00.5Z")");
}

TEST_CASE("other spellings of an offset and of a fraction are stored as RFC 3339") {
    const auto [given, kept] = GENERATE(table<std::string, std::string>({
        {"T10:00:00+0000", "T10:00:00+00:00"},
        {"T10:00:00.123456-0530", "T10:00:00.123456-05:30"},
        {" 10:00:00+02", "T10:00:00+02:00"},
        {"T10:00:00 +0100", "T10:00:00+01:00"},
        {"T10:00:00 +01:00", "T10:00:00+01:00"},
        {"T10:00:00,123456789+01:00", "T10:00:00.123456789+01:00"},
        {" 10:00:00 UTC", "T10:00:00Z"},
    }));
    CHECK(stored(member("time", "\"2026-03-04" + given + '"')) ==
          member("time", "\"2026-03-04" + kept + '"'));
}

TEST_CASE("an attribute that is repeated with the same value is stored once") {
    CHECK(stored(R"("txId":"7","txid":"7")") == R"("txid":"7")");
    CHECK(stored(R"("a":1,"B":"é","A":1,"b":"\u00e9","a":1)") == R"("a":1,"b":"é")");
    CHECK(stored(R"("Type":"t","ID":"x","id":"x")") == R"("originid":"x")");
    CHECK(stored(R"("Data":[1, 2],"data":[1,2])") == R"("data":[1,2])");
    CHECK(stored(R"("Source":"a b","source":"a b")") == R"("source":"a%20b")");
    CHECK(stored(R"("X":null,"x":1,"Subject":"","subject":"s")") == R"("x":1,"subject":"s")");
}

TEST_CASE("a source is percent-encoded unless the event keeps its id") {
    CHECK(stored(R"("source":"my app","x":1)") == R"("source":"my%20app","x":1)");
    CHECK(stored(R"("source":"caf\u00e9")") == R"("source":"caf%C3%A9")");
    CHECK(drafts_of(typed(R"("source":"my app")"))[0].source == R"("my%20app")");
    const std::string loose = R"("source":"my app","dataschema":"v1","datacontenttype":"json")";
    CHECK(stored(R"("id":"5-0",)" + loose, {.keep_ids = true}) == loose);
}

TEST_CASE("a copy keeps a malformed dataschema or datacontenttype as an extension") {
    const std::string loose = R"(,"dataschema":"v1","datacontenttype":"json","data":"x")";
    const std::string mark = GENERATE(R"("id":"5-0","source":"/s","time":"2026-01-01T00:00:00Z")",
                                      R"("originid":"5-0")");
    CHECK_THAT(stored(mark + loose),
               EndsWith(R"("invaliddataschema":"v1","invaliddatacontenttype":"json","data":"x")"));
    CHECK_FAILS(stored(R"("id":"2026-17")" + loose), invalid_event, "dataschema");
}

TEST_CASE("null attributes and empty optional ones and the version are left out") {
    CHECK(stored(R"("id":null,"source":null,"time":null,"x":null,"data_base64":null)").empty());
    CHECK(stored(R"("subject":"","datacontenttype":"","dataschema":"")").empty());
    CHECK(stored(R"("specversion":"1.0")").empty());
}

TEST_CASE("attribute names are folded to lower case") {
    CHECK(stored(R"("methodName":"M","\u0049D":"x","Data":{"K":1})") ==
          R"("methodname":"M","originid":"x","data":{"K":1})");
}

TEST_CASE("white space goes from between tokens and stays in strings") {
    CHECK(stored("\"data\" :\r\n{ \"a b\" : [ 1 ,\t\"\\\" \\\\\" , \" \" ] } ") ==
          R"("data":{"a b":[1,"\" \\"," "]})");
}

TEST_CASE("a member that breaks a rule is refused by name") {
    const auto [members, cause] = GENERATE(table<std::string, std::string>({
        {R"("id":"")", R"("id" is empty)"},
        {R"("id":42)", R"("id" must be a string)"},
        {R"("source":"")", R"("source" is empty)"},
        {R"("subject":true)", R"("subject" must be a string)"},
        {R"("time":"")", R"("time" is malformed)"},
        {R"("time":"2026-12-25T10:00:00")", "with an offset"},
        {R"("time":"2026-02-30T10:00:00Z")", "a real date"},
        {R"("specversion":"0.3")", R"("specversion" is "0.3")"},
        {R"("specversion":1.0)", R"("specversion" must be a string)"},
        {R"("method":"DELETE")", R"(needs a "subject")"},
        {R"("method":"DELET\u0045","subject":"")", R"(needs a "subject")"},
        {R"("trace_id":1)", R"("trace_id" is not an attribute name)"},
        {R"("":1)", R"("" is not an attribute name)"},
        {R"("é":1)", R"("é" is not an attribute name)"},
        {R"("a\u001b":1)", R"("a\u001b" is not an attribute name)"},
        {R"("x":2147483648)", "32-bit integer"},
        {R"("x":-2147483649)", "32-bit integer"},
        {R"("x":1.0)", "32-bit integer"},
        {R"("x":1e2)", "32-bit integer"},
        {R"("x":[])", "32-bit integer"},
        {R"("originid":{})", "32-bit integer"},
        {R"("Type":"u")", R"("type" is given twice)"},
        {R"("x":1,"y":1,"X":2)", R"("x" is given twice)"},
        {R"("x":1,"X":1,"x":"1")", R"("x" is given twice with different values)"},
        {R"("data":1,"data":1.0)", R"("data" is given twice)"},
        {R"("dataschema":"order.json")", R"("dataschema" is "order.json", which is not a URI)"},
        {R"("dataschema":"https://x/a b","id":"7")", "not a URI"},
        {R"("dataschema":"urn:")", "not a URI"},
        {R"("datacontenttype":"json")",
         R"("datacontenttype" is "json", which is not a media type)"},
        {R"("datacontenttype":"text/")", "not a media type"},
        {R"("datacontenttype":"/json")", "not a media type"},
        {R"("datacontenttype":"text/plain utf-8")", "not a media type"},
        {R"("datacontenttype":"a/b, c/d")", "not a media type"},
        {R"("subject":"a\nb")", R"("subject" holds a control character)"},
        {R"("x":"\u009f")", R"("x" holds a control character)"},
        {"\"x\":\"\x7F\"", R"("x" holds a control character)"},
        {R"("data_base64":"YQ")", "is not base64"},
        {R"("data_base64":"Y===")", "is not base64"},
        {R"("data_base64":"YQ==YQ==")", "is not base64"},
        {R"("data_base64":"-_8=")", "is not base64"},
        {R"("data_base64":"YQ==","data":null)", "are both given"},
        {R"("data":"\ud83d")", R"(in "data": a string holds half of a surrogate pair)"},
        {R"("data":"\ude00")", "half of a surrogate pair"},
        {R"("data":"C:\dir")", "unknown escape"},
        {R"("data":"\u12")", "four hex digits"},
        {R"("data":12x)", R"(found "x")"},
        {R"("data":None)", "expected a value"},
        {R"("data":NaN)", "JSON has no NaN or Infinity"},
        {R"("data":[-Infinity])", "JSON has no NaN or Infinity"},
        {R"("a":1} {"type":"u")", "expected nothing more"},
    }));
    CHECK_FAILS(drafts_of(typed(members)), invalid_event, cause);
}

TEST_CASE("data that is not a string needs a JSON content type") {
    const auto with = [](const std::string& type) {
        return R"("data":{},"datacontenttype":")" + type + '"';
    };
    for (const auto* type : {"application/json", "Text/JSON ; charset=utf-8", "a/ld+json;v=1"}) {
        CHECK(stored(with(type)) == with(type));
    }
    for (const auto* type : {"text/plain", "a/x-ndjson", "a/json-seq", "a/b; x=a/json"}) {
        CHECK_FAILS(stored(with(type)), invalid_event, R"("data" must be a string)");
    }
}

TEST_CASE("kept ids are the feed's own form and rise") {
    Drafts drafts = drafts_of(typed(R"("id":"5-9")"), {.keep_ids = true});
    drafts.add_json(typed(R"("id":"5-10","originid":"o")"));
    CHECK(drafts[0].members == R"(,"type":"t")");
    CHECK(drafts[1].kept_id == Id{5, 10});
    CHECK(drafts[1].origin_id == R"("o")");
    CHECK_FAILS(drafts.add({.type = "t"}), invalid_event, R"("id" is missing)");
    for (const auto* id : {"5-10", "5-9"}) {
        CHECK_FAILS(drafts.add({.type = "t", .id = id}), invalid_event, "must rise");
    }
    for (const auto* id : {"0-0", "abc", "2026-01", "06-1"}) {
        CHECK_FAILS(drafts.add({.type = "t", .id = id}), invalid_event, "cannot be kept");
    }
}

TEST_CASE("the size limit is exact and does not count white space") {
    const std::size_t room = default_max_event_bytes - typed(R"("data":[""])").size();
    CHECK_NOTHROW(stored(" \"data\" : [ " + filler(room) + "\n] "));
    CHECK_FAILS(stored(member("data", '[' + filler(room + 1) + ']')), too_large, "1048576 bytes");
}

TEST_CASE("base64 counts at its decoded size") {
    const DraftOptions options{.max_event_bytes = typed(R"("data_base64":"")").size() + 4};
    CHECK_NOTHROW(stored(R"("data_base64":"\u002BAAAAA==")", options));
    CHECK_FAILS(stored(R"("data_base64":"AAAAAAA=")", options), too_large, "limit");
}

TEST_CASE("an event from a feed is not charged for 4 KiB of what a feed adds") {
    const DraftOptions options{.max_event_bytes = std::string{R"({"type":"t"})"}.size()};
    const std::string added =
        R"("id":"5-1","specversion":"1.0","time":"2026-12-25T10:00:00Z",)"
        R"("feedlogvia":"0f","deadreason":"no","deadattempts":1,"deadby":"g",)"
        R"("deadfeed":"f","deadid":"4-1","originid":"o","source":)";
    const std::size_t room = 4096 - added.size() - 3;
    CHECK_NOTHROW(stored(added + filler(room), options));
    CHECK_FAILS(stored(added + filler(room + 1), options), too_large, "limit");
    CHECK_FAILS(stored(R"("id":"x")", options), too_large, "limit");
}

TEST_CASE("members are stored alike whichever of them have white space or capitals") {
    const std::string name = GENERATE(R"("ext")", R"("Ext")", R"("\u0065xt")", R"( "ext" )");
    const std::string value = GENERATE("[1,{}]", " [1,{}]", "[1, { }]", "[1,{}] ");
    const std::string between = GENERATE(",", " ,", R"(,"specversion":"1.0",)", R"(,"gone":null,)");
    Drafts drafts;
    drafts.add_json(R"({"type":"t",)" + name + R"(:1,"source":"/s")" + between + R"("data":)" +
                    value + R"(,"id":"7"})");
    CHECK(drafts[0].members == R"(,"type":"t","ext":1,"source":"/s","data":[1,{}],"originid":"7")");
    CHECK(drafts[0].source == R"("/s")");
    CHECK(drafts[0].origin_id == R"("7")");
}

TEST_CASE("an event nests 256 levels deep and no deeper") {
    Drafts drafts;
    CHECK_NOTHROW(stored(member("data", nested(255))));
    CHECK_NOTHROW(drafts.add({.type = "t", .data = nested(255)}));
    CHECK_FAILS(stored(member("data", nested(256))), too_large, "256 levels");
    CHECK_FAILS(drafts.add({.type = "t", .data = nested(256)}), too_large, "256 levels");
}

TEST_CASE("an event given member by member is stored as its JSON would be") {
    Drafts drafts;
    drafts.add({.type = "t",
                .id = "i",
                .source = "/s",
                .subject = R"(é "q")",
                .time = "2026-12-25 10:00:00Z",
                .datacontenttype = "a/json",
                .dataschema = "urn:x",
                .extensions = {{"Text", "x"}, {"flag", true}, {"n", -7}},
                .data = "\xEF\xBB\xBF [ 1.50 ]\n"});
    drafts.add({.type = "t", .data_base64 = "YQ=="});
    CHECK(drafts[0].members ==
          R"(,"type":"t","originid":"i","source":"/s","subject":"é \"q\"",)"
          R"("time":"2026-12-25T10:00:00Z","datacontenttype":"a/json","dataschema":"urn:x",)"
          R"("text":"x","flag":true,"n":-7,"data":[1.50])");
    CHECK(drafts[1].members == R"(,"type":"t","data_base64":"YQ==")");
}

TEST_CASE("a refused event leaves the drafts as they were") {
    const auto [event, cause] = GENERATE(table<NewEvent, std::string>({
        {NewEvent{}, R"(event at index 1: "type" is missing)"},
        {{.type = "caf\xE9"}, R"("type" is not UTF-8)"},
        {{.type = "a\n"}, "control character"},
        {{.type = "t", .extensions = {{"type", "u"}}}, "given twice"},
        {{.type = "t", .data = "hello"}, "must be JSON text"},
        {{.type = "t", .data = R"(1,"x":2)"}, "expected nothing more"},
    }));
    Drafts drafts = drafts_of(R"({"type":"t"})");
    const std::size_t bytes = drafts.bytes();
    CHECK_FAILS(drafts.add(event), invalid_event, cause);
    CHECK(drafts.size() == 1);
    CHECK(drafts.bytes() == bytes);
}

TEST_CASE("an event gives its id and its data and its attributes") {
    const Event event = event_of(R"({"id":"5-1","data":{"type":"no","n":1.50},"type":"a\u00e9",)"
                                 R"("n":-7,"flag":true,"none":null,"data_base64":"\u002B/8="})");
    CHECK(event.id() == Id{5, 1});
    CHECK(event.position() == Position{Id{5, 1}});
    CHECK(event.data() == R"({"type":"no","n":1.50})");
    CHECK(event.type() == "aé");
    CHECK(event.attribute("n") == "-7");
    CHECK(event.attribute("flag") == "true");
    CHECK(event.attribute("data_base64") == "+/8=");
    CHECK_FALSE(event.attribute("none"));
    CHECK_FALSE(event.subject());
    CHECK(event_of(R"({"id":"5-1"})").data().empty());
}

TEST_CASE("another server's id is found however it is spelled") {
    CHECK(event_of(R"({ "data":{"id":"1-1"}, "\u0069d" : "5-1" })").id() == Id{5, 1});
    CHECK(event_of(R"({"id":"5-1\u0030"})").id() == Id{5, 10});
    const std::string id = GENERATE("1c6b8c6e-d8d0", "2026-01");
    const Event event = event_of(R"({"id":")" + id + R"("})");
    CHECK(to_string(event.position()) == id);
    CHECK_FAILS(event.id(), invalid_argument, id);
}

TEST_CASE("kept ids must go on rising in a slice") {
    Drafts part =
        Drafts::parse(R"({"type":"t","id":"5-0"} {"type":"t","id":"9-0"})", {.keep_ids = true})
            .slice(0, 1);
    CHECK_FAILS(part.add_json(R"({"type":"t","id":"4-0"})"), invalid_event, "5-0");
    CHECK_NOTHROW(part.add_json(R"({"type":"t","id":"6-0"})"));
}

} // namespace feedlog
