#pragma once

#include <feedlog/http/server.hpp>

#include <openssl/types.h>

#include <filesystem>
#include <memory>
#include <mutex>

namespace feedlog::http {

struct FreeTlsSession {
    void operator()(SSL* session) const noexcept;
};
using TlsSession = std::unique_ptr<SSL, FreeTlsSession>;

/// The server's certificate and its key. Any thread may call it.
class Certificate {
public:
    /// Throws `invalid_argument`, naming the file, unless the two are a usable pair.
    Certificate(std::filesystem::path chain, std::filesystem::path key);

    /// Reads the files again. If it throws, the pair before stays.
    void reload();

    /// A new server-side TLS session, before its handshake. Null if memory runs out.
    TlsSession accept(int socket) const;

private:
    std::filesystem::path chain_;
    std::filesystem::path key_;
    mutable std::mutex mutex_;
    std::shared_ptr<SSL_CTX> context_;
};

/// Null if the options do not enable TLS.
std::unique_ptr<Certificate> load_certificate(const ServerOptions& options);

} // namespace feedlog::http
