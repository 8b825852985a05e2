#include "message/problem.hpp"
#include "routes/handlers.hpp"

#include <feedlog/files.hpp>

#include <fmt/format.h>

#include <array>

namespace feedlog::http {
namespace {

/// A copy of the log, which counts among the server's backups until it is sent or given up.
class Backup final : public Download {
public:
    Backup(const Call& call, std::shared_ptr<Quota::Share> slot)
        : authorization_{call.authorization}, slot_{std::move(slot)},
          stream_{call.service.log, call.service.control()} {}

    std::uint64_t size() const override { return stream_.size(); }
    std::string_view part() const override { return {buffer_.data(), filled_}; }

    bool advance() override {
        authorization_.recheck();
        filled_ = stream_.read(buffer_);
        return filled_ > 0;
    }

private:
    Authorization authorization_;
    std::shared_ptr<Quota::Share> slot_;
    BackupStream stream_;
    std::array<char, std::size_t{256} << 10> buffer_{};
    std::size_t filled_ = 0;
};

} // namespace

Outcome get_backup(Call& call) {
    auto slot = std::make_shared<Quota::Share>(call.service.backups);
    if (!slot->grow_to(1)) {
        return problem(503, "overloaded",
                       fmt::format("the server is at its limit of {} backups at a time",
                                   call.service.options.max_backups));
    }
    return defer(Pool::bulk, call, [slot](const Call& get) mutable {
        return Response{
            .content_type = "application/octet-stream",
            .content = std::make_shared<Backup>(get, std::move(slot)),
            .headers = {{"Content-Disposition", R"(attachment; filename="backup.feedlog")"}}};
    });
}

} // namespace feedlog::http
