// Fits the static program to whatever Linux it finds itself on. Only that program links this file.

#include <nss.h>
#include <unistd.h>

#include <initializer_list>

namespace {

/// The system's nsswitch.conf may name modules, which a static program cannot load safely. These
/// two are built into the C library.
[[maybe_unused]] const int hosts_configured = ::__nss_configure_lookup("hosts", "files dns");

} // namespace

/// The linker puts this in the place of OpenSSL's function, which knows only Debian's path.
/// `SSL_CERT_FILE` still comes first.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __wrap_X509_get_default_cert_file() {
    for (const char* const bundle : {"/etc/ssl/certs/ca-certificates.crt", // Debian, Alpine, Arch
                                     "/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, Red Hat
                                     "/etc/ssl/ca-bundle.pem"}) {          // SUSE
        if (::access(bundle, R_OK) == 0) {
            return bundle;
        }
    }
    return "/etc/ssl/cert.pem";
}
