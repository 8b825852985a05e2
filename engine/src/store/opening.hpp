#pragma once

#include "store/store.hpp"

#include <feedlog/log.hpp>

#include <filesystem>
#include <memory>

namespace feedlog {

/// The process's one store for a file, which is opened or created if need be. It closes when the
/// last pointer to it is released. Opening a file twice in LMDB would break its locks.
std::shared_ptr<Store> open_store(const std::filesystem::path& path, const OpenOptions& options);

} // namespace feedlog
