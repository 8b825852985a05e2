#include "status/damage.hpp"

#include <algorithm>

namespace feedlog::http {

std::vector<Damage> visible_damage(const Call& call) {
    std::vector<Damage> damage;
    try {
        damage = call.service.log.damage();
    } catch (const Error& error) {
        if (error.code() != ErrorCode::damaged) {
            throw;
        }
        damage.push_back({error.what()});
    }
    // Damage that names no feed may still spell the name of one.
    if (const auto own = call.authorization.feeds(); !own.empty()) {
        std::erase_if(
            damage, [&](const Damage& one) { return !std::ranges::binary_search(own, one.feed); });
    }
    return damage;
}

Outcome get_damage(Call& call) {
    std::string list;
    for (const Damage& damage : visible_damage(call)) {
        list += (list.empty() ? "" : ",") + to_json(damage);
    }
    return Response{.content = R"({"damage":[)" + list + "]}"};
}

} // namespace feedlog::http
