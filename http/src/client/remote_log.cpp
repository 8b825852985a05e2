#include "client/resource.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {

RemoteLog::RemoteLog(std::string_view url, const RemoteOptions& options)
    : RemoteLog{Resource{url, options}} {}

RemoteLog::RemoteLog(Resource resource)
    : resource_{std::make_shared<const Resource>(std::move(resource))} {}

std::string RemoteLog::url() const {
    return resource_->display_url();
}

RemoteFeed RemoteLog::feed(std::string_view name) const {
    check_name("feed", name);
    return RemoteFeed{*resource_ / "feeds" / name};
}

std::vector<FeedInfo> RemoteLog::feeds(const ListOptions& options) const {
    std::vector<FeedInfo> feeds;
    (*resource_ / "feeds").list("feeds", options, [&](const json::value& info) {
        feeds.push_back(FeedInfo::from_json(json::serialize(info)));
    });
    return feeds;
}

RemoteCursors RemoteLog::cursors() const {
    return RemoteCursors{resource_};
}

std::vector<Damage> RemoteLog::damage() const {
    const auto id_in = [](const json::value& id) {
        return id.is_null() ? std::nullopt : std::optional{Id::parse(id.as_string())};
    };
    return (*resource_ / "damage").send({}).decode([&](const json::object& body) {
        std::vector<Damage> list;
        for (const json::value& one : body.at("damage").as_array()) {
            list.push_back({std::string{one.at("message").as_string()},
                            one.at("feed").is_null() ? "" : std::string{one.at("feed").as_string()},
                            id_in(one.at("after")), id_in(one.at("through"))});
        }
        return list;
    });
}

void RemoteLog::backup(const std::function<void(std::string_view)>& write,
                       const Control& control) const {
    // Rethrow an exception from `write` unchanged, so that it does not look like a server error.
    std::exception_ptr unwritten;
    const auto sink = [&](std::string_view piece, std::uint64_t total) {
        try {
            write(piece);
        } catch (...) {
            unwritten = std::current_exception();
            throw;
        }
        if (control.progress) {
            control.progress->total = total;
            control.progress->done += piece.size();
        }
    };
    try {
        (*resource_ / "backup")
            .send({.extra_time = long_work_time, .stop = control.stop, .sink = sink})
            .expect_ok();
    } catch (const Error&) {
        std::rethrow_exception(unwritten ? unwritten : std::current_exception());
    }
}

RemoteLog::Shrunk RemoteLog::shrink(const Control& control) const {
    return (*resource_ / "shrink")
        .send({.method = "POST", .extra_time = long_work_time, .stop = control.stop})
        .decode([](const json::object& sizes) {
            return Shrunk{sizes.at("diskBytesBefore").to_number<std::uint64_t>(),
                          sizes.at("diskBytesAfter").to_number<std::uint64_t>()};
        });
}

} // namespace feedlog::http
