#pragma once

#include "storage/data_file.hpp"

#include <cstdint>
#include <memory>
#include <string_view>

namespace feedlog {

/// A file mapped for reading. The map may reach past the file's end, where it must not be touched.
class FileMap {
public:
    FileMap() = default;
    FileMap(const DataFile& file, std::uint64_t bytes);

    std::string_view bytes() const { return bytes_; }

    /// Shows zeros in place of the blocks that the disk cannot read.
    void blank_unreadable_blocks() const;

private:
    std::string_view bytes_;
    std::shared_ptr<void> unmap_;
};

/// Has the disk read these bytes, and returns false if it cannot. Touching them in a map would then
/// raise `SIGBUS`. Before Linux 5.14 this always returns true.
bool is_readable(std::string_view bytes);

} // namespace feedlog
