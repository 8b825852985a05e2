#include "client/resource.hpp"

#include "internal/base64.hpp"
#include "message/json.hpp"
#include "wire/port_range.hpp"
#include "wire/request.hpp"
#include "wire/target.hpp"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace feedlog::http {
namespace {

namespace urls = boost::urls;

std::string encode(std::string_view text) {
    return urls::encode(text, urls::unreserved_chars);
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (const auto part : std::views::split(text, separator)) {
        if (!part.empty()) {
            parts.emplace_back(part.begin(), part.end());
        }
    }
    return parts;
}

bool is_named(std::string_view parameter, std::string_view name) {
    return percent_decode(parameter.substr(0, parameter.find('='))) == name;
}

std::string joined(const std::vector<std::string>& query) {
    return query.empty() ? "" : fmt::format("?{}", fmt::join(query, "&"));
}

urls::url_view parse(std::string_view text) {
    const auto refuse = [](const std::string& cause) {
        return Error{ErrorCode::invalid_argument,
                     "the URL " + cause + ", as in http://127.0.0.1:7420/feeds/orders"};
    };
    if (!is_url(text)) {
        throw refuse("must start with http:// or https://");
    }
    const auto url = urls::parse_uri(text);
    if (!url) {
        throw refuse("is malformed: percent-encode spaces and other special characters, and give "
                     "a port as a number");
    }
    if (url->encoded_host().empty() || url->encoded_host().find('%') != std::string_view::npos) {
        throw refuse("must have a host");
    }
    if (!has_sound_port(*url)) {
        throw refuse("must have a port from 1 to 65535");
    }
    return *url;
}

} // namespace

std::string basic_credentials(const std::string& user, const std::string& password) {
    return "Basic " + to_base64(user + ':' + password);
}

bool is_url(std::string_view text) {
    const std::string start = lower_case(text.substr(0, 8));
    return start.starts_with("http://") || start == "https://";
}

Resource::Resource(std::string_view url, const RemoteOptions& options) {
    const urls::url_view parts = parse(url);
    const bool secure = parts.scheme_id() == urls::scheme::https;
    const std::uint16_t usual_port = secure ? 443 : 80;
    const std::uint16_t port = parts.has_port() ? parts.port_number() : usual_port;
    const std::string authority = lower_case(std::string{parts.encoded_host()}) +
                                  (port == usual_port ? "" : ':' + std::to_string(port));
    origin_ = (secure ? "https://" : "http://") + authority;
    path_ = std::string{parts.encoded_path()};
    query_ = split(std::string{parts.encoded_query()}, '&');

    // On loopback, compressing takes longer than sending.
    Pairs headers{{"Host", authority},
                  {"User-Agent", "feedlog"},
                  {"Accept-Encoding", is_loopback(authority) ? "identity" : "zstd, gzip"}};
    // Credentials in the URL are for this very server, whereas a token may be meant for another.
    if (parts.has_userinfo()) {
        headers.emplace_back("Authorization", basic_credentials(parts.user(), parts.password()));
    } else if (!options.token.empty()) {
        headers.emplace_back("Authorization", "Bearer " + options.token);
    }
    for (const auto& given : options.headers) {
        std::erase_if(headers, [&](const auto& own) {
            return lower_case(own.first) == lower_case(given.first);
        });
    }
    headers.insert(headers.end(), options.headers.begin(), options.headers.end());
    client_ = std::make_shared<Client>(
        Peer{parts.host_address(), port, secure ? load_trust(options.ca_cert) : nullptr},
        std::move(headers), options);
}

Resource Resource::operator/(std::string_view segment) const {
    Resource child = *this;
    child.path_ += (path_.ends_with('/') ? "" : "/") + encode(segment);
    return child;
}

Resource Resource::parent() const {
    Resource parent = *this;
    parent.path_.erase(path_.find_last_not_of('/') + 1);
    parent.path_.erase(std::min(parent.path_.rfind('/'), parent.path_.size()));
    return parent;
}

std::string Resource::name() const {
    const auto segments = split(path_, '/');
    return segments.empty() ? "" : percent_decode(segments.back());
}

std::string Resource::display_url() const {
    return origin_ + path_;
}

std::string Resource::key() const {
    std::string key = origin_;
    for (const std::string& segment : split(path_, '/')) {
        key += '/' + encode(percent_decode(segment));
    }
    return key + joined(without("access_token").query_);
}

std::optional<std::string> Resource::parameter(std::string_view name) const {
    const Query query{fmt::to_string(fmt::join(query_, "&"))};
    return std::optional<std::string>{query.get(name)};
}

Resource Resource::without(std::string_view parameter) const {
    Resource rest = *this;
    std::erase_if(rest.query_, [&](const auto& given) { return is_named(given, parameter); });
    return rest;
}

ClientResponse Resource::send(const ClientRequest& request) const {
    std::vector<std::string> query = query_;
    for (const auto& parameter : request.parameters) {
        std::erase_if(query, [&](const auto& given) { return is_named(given, parameter.first); });
        query.push_back(parameter.first + '=' + encode(parameter.second));
    }
    try {
        ClientResponse response =
            client_->send((path_.empty() ? "/" : path_) + joined(query), request);
        response.url = display_url();
        response.is_write = request.is_write();
        return response;
    } catch (const Error& failure) {
        throw Error{failure.code(), display_url() + ": " + failure.what()};
    }
}

ClientResponse Resource::send_json(ClientRequest request) const {
    request.headers.emplace(request.headers.begin(), "Content-Type", "application/json");
    return send(request);
}

void Resource::list(const char* member, const ListOptions& options,
                    const std::function<void(const json::value&)>& take) const {
    std::optional<std::string> after = options.after;
    for (std::size_t left = options.limit; after && left > 0;) {
        const ClientResponse response =
            send({.parameters = {{"after", *after}, {"limit", std::to_string(left)}}});
        if (response.is_absent()) {
            return;
        }
        response.decode([&](const json::object& page) {
            const json::array& items = page.at(member).as_array();
            for (const auto* item = items.begin(); item != items.end() && left > 0;
                 ++item, --left) {
                take(*item);
            }
            const json::string* const next = page.at("next").if_string();
            after =
                next && !items.empty() ? std::optional<std::string>{next->subview()} : std::nullopt;
        });
    }
}

std::optional<ProducerState> producer_at(const Resource& feed, const Producer& producer,
                                         const ClientRequest& request) {
    check_name("producer", producer.name);
    const ClientResponse response = (feed / "producers" / producer.name).send(request);
    if (response.is_absent()) {
        return std::nullopt;
    }
    return response.decode([](const json::object& state) {
        return ProducerState{state.at("sequence").to_number<std::uint64_t>(),
                             state.at("events").to_number<std::uint64_t>(),
                             std::stoull(string_of(state.at("digest")))};
    });
}

} // namespace feedlog::http
