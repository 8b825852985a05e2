#pragma once

#include "durability/shim.hpp"

#include <map>
#include <random>

namespace feedlog::test {

/// The files of a folder, by name.
using Image = std::map<std::string, std::string>;

/// Leaves out `-lock` files.
Image read_image(const std::filesystem::path& folder);
void write_image(const std::filesystem::path& folder, const Image& image);

/// A disk that keeps no more than it must. It follows the calls that a `Shim` recorded.
class Disk {
public:
    /// Starts with what the folder holds now, all of it synced.
    explicit Disk(const std::filesystem::path& folder);

    void apply(const Call& call);

    /// What a power cut leaves if each unsynced sector, change of size and change of name has this
    /// chance to have reached the disk, whatever became of the others.
    Image cut(double chance, std::mt19937_64& random) const;

private:
    struct File {
        std::string synced;
        std::vector<Call> unsynced;
    };

    std::map<std::uint64_t, File> files_;
    std::map<std::string, std::uint64_t> names_;
    std::vector<Call> unsynced_names_;
};

} // namespace feedlog::test
