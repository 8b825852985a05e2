#pragma once

#include "storage/descriptor.hpp"
#include "storage/lmdb_handle.hpp"
#include "storage/transaction.hpp"

#include <filesystem>
#include <functional>

namespace feedlog {

/// A log file in the making. It has a temporary name beside its destination until it is whole, so
/// that a crash never leaves half a log. It is removed unless it is published.
class NewFile {
public:
    explicit NewFile(std::filesystem::path destination);
    NewFile(const NewFile&) = delete;
    NewFile& operator=(const NewFile&) = delete;
    ~NewFile();

    /// Commits what `fill` writes.
    void write(const std::function<void(Transaction&)>& fill);

    /// Syncs the file and gives it its name. Returns false if that name is taken.
    [[nodiscard]] bool publish();

private:
    std::filesystem::path destination_;
    std::string temporary_;
    Descriptor descriptor_;
    LmdbHandle lmdb_{nullptr, nullptr};
};

} // namespace feedlog
