#include "store/open_log.hpp"

#include "internal/signal_mask.hpp"
#include "internal/uri.hpp"
#include "store/opening.hpp"

#include <feedlog/text.hpp>

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/compile.h>

namespace feedlog {

namespace {

constexpr std::size_t max_source_bytes = 1024;

OpenOptions checked(OpenOptions options) {
    if (options.source.size() > max_source_bytes || printable(options.source) != options.source) {
        throw Error{ErrorCode::invalid_argument,
                    "the source " + quote(options.source) +
                        " must be a URI reference of at most 1024 bytes, such as /shop/eu-west"};
    }
    if (options.access == Access::read && (options.durability || options.max_file_bytes)) {
        throw Error{ErrorCode::invalid_argument,
                    "a log that is opened for reading cannot be given a durability or a size cap"};
    }
    if (!options.clock) {
        throw Error{ErrorCode::invalid_argument, "a log needs a clock"};
    }
    return options;
}

} // namespace

OpenLog::OpenLog(const std::filesystem::path& path, OpenOptions options,
                 std::shared_ptr<void> temporary_folder)
    : options_{checked(std::move(options))}, temporary_folder_{std::move(temporary_folder)},
      store_{open_store(path, options_)},
      place_{"urn:feedlog:" + store_->environment().file_record().uuid_text()},
      given_source_{json_string(to_uri_reference(options_.source))} {
    store_->warnings().add(options_.on_warning);
}

OpenLog::~OpenLog() {
    if (store_->environment().is_forked()) {
        // The threads are the parent's, and cannot be joined here.
        std::ignore = tasks_.release();
        return;
    }
    tasks_.reset();
    store_->commits().drain();
    store_->warnings().remove(options_.on_warning);
    try {
        if (options_.access != Access::read && !temporary_folder_) {
            checkpoint();
        }
    } catch (const std::exception&) {
        // The changes are safe in the journal, where the next opener finds them.
        return;
    }
}

void OpenLog::checkpoint() const {
    if (store_->environment().journal_position()) {
        write([](WriteContext& write) { write.transaction().spill(); });
    }
}

void OpenLog::start(void (*task)(const OpenLog&, const std::stop_token&)) {
    const SignalsMasked masked;
    tasks_->emplace_back([this, task](const std::stop_token& stop) { task(*this, stop); });
}

AppendContext OpenLog::append_context(const std::string& feed) const {
    AppendContext context{.feed = feed, .source = given_source_, .now = now()};
    if (options_.source.empty()) {
        // Neither part has a character that JSON must escape.
        context.source = fmt::format(FMT_COMPILE(R"("{}:{}")"), place_,
                                     boost::urls::encode(feed, boost::urls::unreserved_chars));
    }
    return context;
}

CommitQueue& OpenLog::commits() const {
    store_->environment().refuse_if_forked();
    if (options_.access == Access::read) {
        throw Error{ErrorCode::read_only, "the log was opened for reading only"};
    }
    return store_->commits();
}

} // namespace feedlog
