#include "storage/file_map.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

namespace feedlog {

namespace {

std::size_t block_bytes() {
    return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

} // namespace

FileMap::FileMap(const DataFile& file, std::uint64_t bytes) {
    void* const address = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.descriptor().get(), 0);
    if (address == MAP_FAILED) {
        throw system_failure(errno, "map", file.path());
    }
    // In a forked child, the map would keep the descriptor's locks after its parent has died.
    ::madvise(address, bytes, MADV_DONTFORK);
    unmap_ = {address, [bytes](void* start) { ::munmap(start, bytes); }};
    bytes_ = {static_cast<const char*>(address), bytes};
}

void FileMap::blank_unreadable_blocks() const {
    constexpr std::size_t stretch_bytes = 1 << 20;
    for (std::size_t start = 0; start < bytes_.size(); start += stretch_bytes) {
        const std::string_view stretch = bytes_.substr(start, stretch_bytes);
        for (std::size_t at = is_readable(stretch) ? stretch.size() : 0; at < stretch.size();
             at += block_bytes()) {
            if (!is_readable(stretch.substr(at, 1)) &&
                ::mmap(const_cast<char*>(&stretch[at]), block_bytes(), PROT_READ,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
                throw system_failure(errno, "pass over", "the blocks that cannot be read");
            }
        }
    }
}

bool is_readable(std::string_view bytes) {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % block_bytes();
    return ::madvise(const_cast<char*>(bytes.data()) - lead, lead + bytes.size(),
                     MADV_POPULATE_READ) == 0 ||
           errno != EFAULT;
}

} // namespace feedlog
