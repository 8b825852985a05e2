#include "storage/lmdb_handle.hpp"

#include "storage/tree.hpp"

#include <feedlog/text.hpp>

#include <fcntl.h>
#include <lmdb.h>
#include <sys/mman.h>

#include <algorithm>
#include <charconv>

namespace feedlog {

namespace {

/// LMDB would call `abort` next. Unwinding instead rolls the transaction back.
void throw_damage(MDB_env* /*env*/, const char* message) {
    throw Error{ErrorCode::damaged, std::string{"a page of the log is damaged: "} + message};
}

bool can_map(std::uint64_t bytes) {
    void* const address =
        ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address != MAP_FAILED && ::munmap(address, bytes) == 0;
}

} // namespace

LmdbHandle open_lmdb(const std::filesystem::path& path, unsigned flags, std::uint64_t map_bytes) {
    const std::string action = "open " + printable(path.native());
    MDB_env* env = nullptr;
    check_lmdb(mdb_env_create(&env), action);
    LmdbHandle lmdb{env, mdb_env_close};
    check_lmdb(mdb_env_set_assert(env, throw_damage), action);
    check_lmdb(mdb_env_set_mapsize(env, map_bytes), action);
    check_lmdb(mdb_env_open(env, path.c_str(), flags | MDB_NOSUBDIR | MDB_NOTLS, 0600), action);

    int descriptor = -1;
    check_lmdb(mdb_env_get_fd(env, &descriptor), action);
    ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return lmdb;
}

std::uint64_t page_bytes(const LmdbHandle& lmdb) {
    MDB_stat stat{};
    mdb_env_stat(lmdb.get(), &stat);
    return stat.ms_psize;
}

std::uint64_t used_bytes(const LmdbHandle& lmdb) {
    MDB_envinfo info{};
    mdb_env_info(lmdb.get(), &info);
    // The number in a damaged header must not wrap round to a size that looks right.
    const std::uint64_t page = page_bytes(lmdb);
    return (std::min<std::uint64_t>(info.me_last_pgno, UINT64_MAX / page - 1) + 1) * page;
}

std::uint64_t oldest_snapshot(const LmdbHandle& lmdb, std::optional<int> process) {
    struct Search {
        std::optional<int> process;
        std::uint64_t oldest = UINT64_MAX;
    };
    // LMDB gives its table of readers only as text: a process, a thread and a commit number.
    const auto note_line = [](const char* text, void* state) {
        auto& search = *static_cast<Search*>(state);
        const std::string_view line = text;
        int reader = 0;
        std::uint64_t commit = UINT64_MAX;
        std::from_chars(line.begin() + line.find_first_not_of(' '), line.end(), reader);
        std::from_chars(line.begin() + line.rfind(' ') + 1, line.end(), commit);
        if (search.process.value_or(reader) == reader) {
            search.oldest = std::min(search.oldest, commit);
        }
        return 0;
    };
    Search search{process};
    mdb_reader_list(lmdb.get(), note_line, &search);
    return search.oldest;
}

std::uint64_t roomy_map_bytes(std::uint64_t file_bytes) {
    constexpr std::uint64_t mib = 1 << 20;
    std::uint64_t spare = std::max(64 * mib, 3 * file_bytes);
    // The file is mapped twice, and the rest of the program needs address space too.
    while (spare > mib && !can_map(2 * file_bytes + 3 * spare)) {
        spare /= 2;
    }
    return (file_bytes + spare) / mib * mib + mib;
}

} // namespace feedlog
