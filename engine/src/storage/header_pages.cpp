#include "storage/header_pages.hpp"

#include "storage/page.hpp"
#include "storage/record.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace feedlog {

namespace {

static_assert(sizeof(LmdbHeader) == 152);

constexpr std::uint32_t lmdb_magic = 0xBEEFC0DE;
constexpr std::size_t copy_offset = 2048;
constexpr std::string_view copy_key = "header";
constexpr std::array<std::size_t, 4> page_sizes{4096, 8192, 16384, 32768};

std::string_view bytes_of(const LmdbHeader& header) {
    return {reinterpret_cast<const char*>(&header), sizeof header};
}

std::optional<LmdbHeader> decode_header(std::string_view bytes, std::size_t page) {
    constexpr unsigned tree_flags = 0x7E;
    constexpr unsigned integer_keys = 0x08;
    constexpr std::uint64_t max_pages = std::uint64_t{1} << 40;
    LmdbHeader header;
    bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
    const bool is_sound =
        bytes.size() >= sizeof header && header.page == page &&
        Page::Kind{header.kind} == Page::Kind::header && header.magic == lmdb_magic &&
        header.version == 1 && std::ranges::count(page_sizes, header.page_bytes()) == 1 &&
        (header.free_list.flags & tree_flags) == integer_keys && header.records.flags == 0 &&
        std::max(header.free_list.depth, header.records.depth) <= LmdbHeader::max_depth &&
        header.last_page < max_pages && (header.commit % 2 == page || header.commit == 0);
    return is_sound ? std::optional{header} : std::nullopt;
}

std::optional<LmdbHeader> decode_copy(std::string_view other_page, std::size_t page) {
    const auto bytes =
        unseal({copy_key, part_of(other_page, copy_offset, sizeof(LmdbHeader) + checksum_bytes)});
    return decode_header(bytes.value_or(""), page);
}

bool are_consecutive(const std::optional<LmdbHeader>& one, const std::optional<LmdbHeader>& other) {
    return one && other && (one->commit + 1 == other->commit || other->commit + 1 == one->commit);
}

} // namespace

HeaderPages::HeaderPages(std::string_view start) {
    std::array<std::optional<LmdbHeader>, 2> copies{std::nullopt, decode_copy(start, 1)};
    stored_[0] = decode_header(start, 0);
    // The second page is found by what it says, since the first may not tell the size of a page.
    for (const std::size_t page_bytes : page_sizes) {
        const std::string_view second = part_of(start, page_bytes, page_bytes);
        stored_[1] = decode_header(second, 1);
        copies[0] = decode_copy(second, 0);
        if (stored_[1] || copies[0] || (stored_[0] && stored_[0]->page_bytes() == page_bytes)) {
            break;
        }
    }
    for (std::size_t page = 0; page < 2; ++page) {
        const auto& stored = stored_[page];
        const auto& copy = copies[page];
        // A header is ahead of its copy between the two writes, or after a crash there. LMDB does
        // not use a root's page again within two commits.
        const bool is_ahead =
            stored && copy && stored->commit > copy->commit &&
            (stored->commit > copy->commit + 2 || stored->records.page != copy->records.page) &&
            (are_consecutive(stored, stored_[1 - page]) ||
             are_consecutive(stored, copies[1 - page]));
        best_[page] = !copy || is_ahead ? stored : copy;
    }
}

HeaderPages HeaderPages::read(const Descriptor& file) {
    std::string start(2 * page_sizes.back(), '\0');
    // Each page is read by itself, since the disk may refuse one.
    for (std::size_t at = 0; at < start.size(); at += page_sizes.front()) {
        if (::pread(file.get(), &start[at], page_sizes.front(), static_cast<off_t>(at)) == 0) {
            break;
        }
    }
    return HeaderPages{start};
}

bool HeaderPages::are_certain() const {
    return are_consecutive(best_[0], best_[1]) && best_[0]->page_bytes() == best_[1]->page_bytes();
}

std::size_t HeaderPages::newest_page() const {
    return !best_[0] || (best_[1] && best_[1]->commit > best_[0]->commit) ? 1 : 0;
}

std::optional<LmdbHeader> HeaderPages::of_commit(std::uint64_t commit) const {
    const auto& header = best_[commit % 2];
    return header && header->commit == commit ? header : std::nullopt;
}

// The older header may differ from its copy, since a commit that fails leaves its fields there.
bool HeaderPages::need_mending() const {
    const std::size_t newer = newest_page();
    const std::size_t older = 1 - newer;
    return are_certain() && (stored_[newer] != best_[newer] || !stored_[older] ||
                             stored_[older]->commit != best_[older]->commit ||
                             stored_[older]->page_bytes() != best_[older]->page_bytes());
}

void HeaderPages::mend(const DataFile& file) const {
    for (const auto& header : best_) {
        file.write(header.value().page * header->page_bytes(), bytes_of(*header));
        write_copy(file.descriptor(), *header);
    }
    file.sync();
}

bool HeaderPages::write_copy(const Descriptor& file, const LmdbHeader& header) {
    std::string copy = std::string{bytes_of(header)} + std::string(checksum_bytes, '\0');
    seal(copy_key, copy);
    const auto offset = static_cast<off_t>((1 - header.page) * header.page_bytes() + copy_offset);
    return ::pwrite(file.get(), copy.data(), copy.size(), offset) == std::ssize(copy);
}

void check_is_log(const DataFile& file) {
    const std::uint64_t size = file.descriptor().size();
    if (size == 0) {
        throw file_failure(ErrorCode::unsupported_format, file.path(),
                           "is empty, which a feedlog file never is: restore it from a backup, or "
                           "remove it to start a new log");
    }
    const auto header = HeaderPages::read(file.descriptor()).newest();
    if (header && size >= 2 * header->page_bytes()) {
        return;
    }
    const std::string start = file.read(0, std::min<std::uint64_t>(size, sizeof(LmdbHeader)));
    if (header || number_at<std::uint32_t>(start, offsetof(LmdbHeader, magic)) == lmdb_magic) {
        throw file_failure(
            ErrorCode::damaged, file.path(),
            fmt::format("is truncated, or its headers are damaged: {}", salvage_advice));
    }
    throw file_failure(ErrorCode::unsupported_format, file.path(),
                       fmt::format("is not a feedlog file. If it was one, its headers are lost: {}",
                                   salvage_advice));
}

} // namespace feedlog
