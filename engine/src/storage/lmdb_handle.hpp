#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

struct MDB_env;

namespace feedlog {

using LmdbHandle = std::unique_ptr<MDB_env, void (*)(MDB_env*)>;

/// Opens `path` as LMDB's data file, with `flags` beside those that feedlog always uses.
LmdbHandle open_lmdb(const std::filesystem::path& path, unsigned flags, std::uint64_t map_bytes);

/// How far the pages of the last commit reach into the file.
std::uint64_t used_bytes(const LmdbHandle& lmdb);

std::uint64_t page_bytes(const LmdbHandle& lmdb);

/// The commit number of the oldest snapshot that this process holds, or any if none is given.
/// `UINT64_MAX` if there is no such snapshot.
std::uint64_t oldest_snapshot(const LmdbHandle& lmdb, std::optional<int> process = {});

/// A size for the memory map of a file of `file_bytes`: roomy, yet within the address space that
/// the process can have.
std::uint64_t roomy_map_bytes(std::uint64_t file_bytes);

} // namespace feedlog
