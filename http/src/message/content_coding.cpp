#include "message/content_coding.hpp"

#include "message/problem.hpp"

#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <algorithm>

namespace feedlog::http {

std::optional<Coding> coding_of_body(const Request& request) {
    std::vector<std::string> names = request.list("content-encoding");
    std::erase_if(names,
                  [](const std::string& name) { return name.empty() || name == "identity"; });
    if (names.empty()) {
        return std::nullopt;
    }
    const auto coding = names.size() == 1 ? coding_named(names[0]) : std::nullopt;
    if (!coding) {
        throw HttpError{415, "unsupported_media_type",
                        "Content-Encoding " + quote(names.back()) +
                            (names.size() > 1 ? " on top of another" : "") +
                            " is not supported; use gzip, zstd or none"};
    }
    return coding;
}

void decompress_body(Request& request, Coding coding, std::size_t max_bytes) {
    const std::string sent = std::exchange(request.body, {});
    Decompressor decompressor{coding};
    decompressor.give(sent);
    for (auto part = decompressor.next(); !part.empty(); part = decompressor.next()) {
        if (part.size() > max_bytes - request.body.size()) {
            throw body_too_large(max_bytes);
        }
        request.body += part;
    }
    decompressor.finish();
}

Error body_too_large(std::size_t max_bytes) {
    return {ErrorCode::too_large, "the request's body is over the limit of " +
                                      format_size(max_bytes) + "; send fewer events at a time"};
}

std::optional<Coding> accepted_coding(const Request& request) {
    for (const Coding coding : {Coding::zstd, Coding::gzip}) {
        if (request.accepts_coding(to_string(coding))) {
            return coding;
        }
    }
    return std::nullopt;
}

bool is_worth_compressing(const Response& response) {
    // Anything smaller fits in one packet as it is.
    constexpr std::size_t least_bytes = 1024;
    return std::holds_alternative<Batch>(response.content) && response.body().size() >= least_bytes;
}

Response compressed(Response response, Coding coding) {
    response.content = compress(coding, response.body());
    auto& headers = response.headers;
    headers.emplace_back("Content-Encoding", to_string(coding));
    // A batch that may be cached has a longer `Vary` already.
    if (std::ranges::none_of(headers, [](const auto& header) { return header.first == "Vary"; })) {
        headers.emplace_back("Vary", "Accept-Encoding, Origin");
    }
    return response;
}

} // namespace feedlog::http
