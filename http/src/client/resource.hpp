#pragma once

#include "client/client.hpp"

namespace feedlog::http {

/// How long a server may take over work that grows with a feed.
inline constexpr Duration long_work_time = std::chrono::hours{1};

/// The value of an `Authorization` header.
std::string basic_credentials(const std::string& user, const std::string& password);

/// Adds the headers that name the producer, if there is one.
void add_producer(Pairs& headers, const std::optional<Producer>& producer);

/// An immutable URL with its client. Copies and derived resources share the client's connections.
class Resource {
public:
    /// Throws `invalid_argument`, with a message that does not repeat the URL's secrets.
    Resource(std::string_view url, const RemoteOptions& options);

    /// The resource one segment further down. The segment is any text.
    Resource operator/(std::string_view segment) const;

    /// The resource one segment further up.
    Resource parent() const;

    /// The path's last segment, decoded.
    std::string name() const;

    /// The URL with no credentials and no query, which may hold a secret.
    std::string display_url() const;

    /// The URL with no credentials, in a canonical form.
    std::string key() const;

    /// The value of a parameter in the URL, decoded.
    std::optional<std::string> parameter(std::string_view name) const;

    /// The same resource with no parameter of this name.
    Resource without(std::string_view parameter) const;

    /// As `Client::send`, with the URL in every message.
    ClientResponse send(const ClientRequest& request = {}) const;

    /// Sends a request with a JSON body.
    ClientResponse send_json(ClientRequest request) const;

    /// Fetches the pages of a list, and calls `take` for each element of the array `member`. The
    /// list of a feed that does not exist is empty.
    void list(const char* member, const ListOptions& options,
              const std::function<void(const json::value&)>& take) const;

private:
    std::shared_ptr<Client> client_;
    std::string origin_;
    std::string path_;               ///< Encoded, as it was given.
    std::vector<std::string> query_; ///< Each `name=value`, likewise.
};

/// Asks a feed what it keeps of a producer.
std::optional<ProducerState> producer_at(const Resource& feed, const Producer& producer,
                                         const ClientRequest& request = {});

} // namespace feedlog::http
