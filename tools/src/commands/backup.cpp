#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"
#include "process/last_words.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <cstdlib>

namespace feedlog::tools {
namespace {

constexpr std::size_t piece_bytes = std::size_t{1} << 20;

struct BackupFlags {
    LogAddress address;
    std::string destination;
    std::optional<Time> until;
    bool json = false;
};

/// Thrown to end the copy when the reader of standard output closes the pipe.
struct PipeClosed : std::exception {};

void print_piece(std::string_view piece) {
    if (!print(piece)) {
        throw PipeClosed{};
    }
}

void print_backup_of(const Log& log) {
    const char* const folder = ::secure_getenv("TMPDIR");
    BackupStream stream = with_progress("copying", [&](const Control& control) {
        return BackupStream{log, control, folder ? folder : ""};
    });
    ProgressLine line{"sending"};
    line.progress().total = stream.size();
    std::string buffer(piece_bytes, '\0');
    while (const std::size_t size = stream.read(buffer)) {
        print_piece({buffer.data(), size});
        line.progress().done += size;
    }
}

void to_standard_output(const LogAddress& address) {
    try {
        if (address.is_remote()) {
            ProgressLine line{"copying"};
            address.remote_log().backup(print_piece, line.control());
        } else {
            print_backup_of(open_log(address.location, Access::read));
        }
    } catch (const PipeClosed&) {
        return;
    }
}

void to_file(const LogAddress& address, const std::string& destination) {
    ProgressLine line{"copying"};
    if (address.is_remote()) {
        const http::RemoteLog log = address.remote_log();
        receive_backup(destination, [&](const auto& write) { log.backup(write, line.control()); });
    } else {
        feedlog::backup(open_log(address.location, Access::read), destination, line.control());
    }
}

/// A new folder that is removed with all it holds, also at SIGINT or SIGTERM.
class WorkFolder {
public:
    explicit WorkFolder(const std::filesystem::path& parent) : path_{parent / ".feedlog-XXXXXX"} {
        if (::mkdtemp(path_.data()) == nullptr) {
            throw std::system_error{errno, std::generic_category(),
                                    "cannot create a folder in " + quote(parent.native())};
        }
    }
    WorkFolder(const WorkFolder&) = delete;
    WorkFolder& operator=(const WorkFolder&) = delete;
    ~WorkFolder() { remove(); }

    const std::string& path() const { return path_; }

private:
    void remove() const {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    std::string path_;
    LastWords at_signal_{[this] { remove(); }};
};

void backup(const BackupFlags& flags) {
    const bool prints = flags.destination == "-";
    require_usage(!prints || !flags.json,
                  "with -, standard output holds the backup, so there is no --json");
    require_usage(!prints || !output_is_terminal(),
                  "a backup is not for a terminal: redirect it, or name a new file");
    LogAddress source = flags.address;
    // The backup is then made from a first one that was cut back, and so holds no later byte.
    std::optional<WorkFolder> folder;
    if (flags.until) {
        folder.emplace(prints ? std::filesystem::temp_directory_path()
                              : std::filesystem::absolute(flags.destination).parent_path());
        source.location = folder->path() + "/whole";
        to_file(flags.address, source.location);
        std::ranges::for_each(cut_back(source.location, *flags.until), warn);
    }
    if (prints) {
        to_standard_output(source);
        return;
    }
    to_file(source, flags.destination);
    const std::uint64_t bytes = std::filesystem::file_size(flags.destination);
    print_result(flags.json, {{"bytes", bytes}},
                 fmt::format("wrote {} ({})", printable(flags.destination), format_size(bytes)));
}

std::string parse_destination(const std::string& text) {
    return text == "-" ? text : parse_new_file(text);
}

} // namespace

Command backup_command() {
    const auto flags = std::make_shared<BackupFlags>();
    const Parameter destination{"NEW", "",
                                "A file that does not exist yet, or - for standard output",
                                into(flags->destination, parse_destination), Occurs::once};
    const Parameter until{"--until", "TIME", "Leave out the events appended from this time on",
                          into(flags->until, parse_time_or_age)};
    return {.name = "backup",
            .summary = "Make a consistent copy of a log, which may be in use",
            .example = "feedlog backup shop.feedlog monday.feedlog",
            .parameters = flags->address.log_parameters() +
                          std::vector{destination, until, json_flag(flags->json)},
            .run = [flags] { backup(*flags); }};
}

} // namespace feedlog::tools
