#pragma once

// The binary content mode of CloudEvents: attributes in `ce-*` headers, and the data as the body.

#include "wire/request.hpp"

#include <feedlog/drafts.hpp>

namespace feedlog::http {

/// The attributes that the `ce-*` headers give.
NewEvent attributes_from_headers(const Request& request);

/// Validates one event that has these attributes and the request's body as its data.
Drafts draft_with_body(NewEvent event, const Request& request, const DraftOptions& options);

} // namespace feedlog::http
