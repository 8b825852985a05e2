#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace feedlog::test {

/// A new folder that is removed with everything in it.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    const std::filesystem::path& path() const { return path_; }
    std::string operator/(std::string_view name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

/// Keeps the work of a test away from the disk, whose syncs would only slow it.
void keep_scratch_in_memory();

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);

} // namespace feedlog::test
