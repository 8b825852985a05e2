#include "wire/request.hpp"

#include <feedlog/text.hpp>

#include <arpa/inet.h>

#include <algorithm>
#include <ranges>

namespace feedlog::http {
namespace {

/// Whether an item of `Accept` has the weight zero, which means "anything but this".
bool is_refused(std::string_view item) {
    const std::size_t mark = item.find(";q=");
    return mark != std::string_view::npos &&
           item.find_first_not_of("0.", mark + 3) == item.find(';', mark + 3);
}

std::string without_port(std::string_view host) {
    const std::size_t colon = host.find_last_not_of("0123456789");
    const bool has_port = colon != std::string_view::npos && host[colon] == ':';
    return lower_case(has_port ? host.substr(0, colon) : host);
}

} // namespace

std::optional<std::string_view> Request::header(std::string_view name) const {
    std::optional<std::string_view> found;
    for (const Header& header : headers) {
        if (header.name == name) {
            if (found) {
                throw bad_request("the header " + quote(name) + " is given more than once");
            }
            found = header.value;
        }
    }
    return found;
}

std::vector<std::string> Request::list(std::string_view name) const {
    std::vector<std::string> items;
    for (const Header& line : headers) {
        if (line.name != name) {
            continue;
        }
        for (const auto piece : std::views::split(std::string_view{line.value}, ',')) {
            items.push_back(lower_case({piece.begin(), piece.end()}));
            std::erase_if(items.back(), [](char c) { return c == ' ' || c == '\t'; });
        }
    }
    return items;
}

std::string_view Request::json_body() const {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    const std::string_view text = body;
    return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

bool wants_event_stream(const Request& request) {
    return std::ranges::any_of(request.list("accept"), [](const std::string& item) {
        return media_type(item) == event_stream_type && !is_refused(item);
    });
}

bool is_loopback(std::string_view host) {
    std::string name = without_port(host);
    if (name.starts_with('[') && name.ends_with(']')) {
        in6_addr address{};
        return inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &address) == 1 &&
               IN6_IS_ADDR_LOOPBACK(&address);
    }
    if (name.ends_with('.')) {
        name.pop_back();
    }
    in_addr address{};
    return name == "localhost" || name.ends_with(".localhost") ||
           (name.starts_with("127.") && inet_pton(AF_INET, name.c_str(), &address) == 1);
}

bool Request::accepts_coding(std::string_view name) const {
    return std::ranges::any_of(list("accept-encoding"), [&](const std::string& item) {
        return media_type(item) == name && !is_refused(item);
    });
}

std::string lower_case(std::string_view text) {
    std::string folded{text};
    for (char& c : folded) {
        if (c >= 'A' && c <= 'Z') {
            c = static_cast<char>(c - 'A' + 'a');
        }
    }
    return folded;
}

std::string_view unquoted(std::string_view tag) {
    const bool quoted = tag.size() > 1 && tag.starts_with('"') && tag.ends_with('"');
    return quoted ? tag.substr(1, tag.size() - 2) : tag;
}

std::string media_type(std::string_view content_type) {
    return lower_case(content_type.substr(0, content_type.find_first_of("; \t")));
}

} // namespace feedlog::http
