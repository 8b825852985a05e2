#pragma once

// Compressed bodies of requests and of responses.

#include "internal/compression.hpp"
#include "message/response.hpp"
#include "wire/request.hpp"

namespace feedlog::http {

/// The coding of the request's body, if it has one. Throws an `HttpError` for an unknown one.
std::optional<Coding> coding_of_body(const Request& request);

/// Decompresses the body, and throws `too_large` as soon as it passes `max_bytes`.
void decompress_body(Request& request, Coding coding, std::size_t max_bytes);

Error body_too_large(std::size_t max_bytes);

/// The best coding that the client accepts, if any.
std::optional<Coding> accepted_coding(const Request& request);

/// Whether it is a batch that is large enough to gain.
bool is_worth_compressing(const Response& response);

Response compressed(Response response, Coding coding);

} // namespace feedlog::http
