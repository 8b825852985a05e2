#include "message/signatures.hpp"

#include "target.hpp"

namespace feedlog::fuzz {

/// Lines with the secrets, an id, a timestamp and a signature header, and then a body.
void signatures(std::string_view input) {
    using enum WebhookScheme;
    const Time now{std::chrono::seconds{1'700'000'000}};
    const std::string_view secrets = take_line(input);
    const std::string id{take_line(input)};
    const std::string timestamp{take_line(input)};
    const std::string signature{take_line(input)};
    const http::Request request{.headers = {{"x-hub-signature-256", signature},
                                            {"stripe-signature", signature},
                                            {"webhook-id", id},
                                            {"webhook-timestamp", timestamp},
                                            {"webhook-signature", signature}},
                                .body = std::string{input}};
    for (const WebhookScheme scheme : {github, stripe, standard}) {
        require(check_signature(scheme, request, {"a key that no input has"}, now) ==
                    http::Signed::wrongly,
                "no signature passes without the key");
        const auto keys = unless_refused({ErrorCode::invalid_argument},
                                         [&] { return http::signing_keys(scheme, secrets); });
        if (!keys) {
            continue;
        }
        require(std::ranges::count(*keys, "") == 0, "no key is empty");
        if (check_signature(scheme, request, *keys, now) != http::Signed::wrongly) {
            http::Request changed = request;
            changed.body += ' ';
            require(check_signature(scheme, changed, *keys, now) == http::Signed::wrongly,
                    "a signature covers the whole body");
        }
        if (scheme == standard && !id.empty()) {
            http::Request ours{.body = request.body};
            for (auto& [name, value] : http::standard_signature(id, now, ours.body, *keys)) {
                ours.headers.push_back({std::move(name), std::move(value)});
            }
            require(check_signature(scheme, ours, {keys->back()}, now) == http::Signed::rightly,
                    "what is signed with a key passes with it");
        }
    }
}

} // namespace feedlog::fuzz
