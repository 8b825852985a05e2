#include "client/resource.hpp"
#include "internal/group_json.hpp"

#include <boost/json/serialize.hpp>

namespace feedlog::http {

std::vector<GroupInfo> RemoteFeed::groups(const ListOptions& options) const {
    std::vector<GroupInfo> groups;
    (*resource_ / "groups").list("groups", options, [&](const boost::json::value& info) {
        groups.push_back(parse_group_info(boost::json::serialize(info)));
    });
    return groups;
}

} // namespace feedlog::http
