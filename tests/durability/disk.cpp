#include "durability/disk.hpp"

#include "support/scratch.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <utility>

namespace feedlog::test {

namespace {

namespace fs = std::filesystem;
using Kind = Call::Kind;

constexpr std::size_t sector_bytes = 512;

bool always() {
    return true;
}

void change_file(std::string& file, const Call& call, const std::function<bool()>& arrives) {
    const std::size_t end = call.offset + call.bytes.size();
    if (end > file.size() && arrives()) {
        file.resize(end);
    }
    for (std::size_t start = call.offset; start < std::min(end, file.size());) {
        const std::size_t stop =
            std::min({(start / sector_bytes + 1) * sector_bytes, end, file.size()});
        if (arrives()) {
            file.replace(start, stop - start, call.bytes, start - call.offset, stop - start);
        }
        start = stop;
    }
}

void change_name(std::map<std::string, std::uint64_t>& names, const Call& call) {
    names.erase(call.old_name);
    if (!call.new_name.empty()) {
        names[call.new_name] = call.inode;
    }
}

} // namespace

Image read_image(const fs::path& folder) {
    Image image;
    for (const auto& entry : fs::directory_iterator{folder}) {
        if (!entry.path().native().ends_with("-lock")) {
            image[entry.path().filename()] = read_file(entry);
        }
    }
    return image;
}

void write_image(const fs::path& folder, const Image& image) {
    for (const auto& [name, bytes] : image) {
        write_file(folder / name, bytes);
    }
}

Disk::Disk(const fs::path& folder) {
    for (auto& [name, bytes] : read_image(folder)) {
        struct stat status{};
        ::stat((folder / name).c_str(), &status);
        names_[name] = status.st_ino;
        files_[status.st_ino].synced = std::move(bytes);
    }
}

void Disk::apply(const Call& call) {
    File& file = files_[call.inode];
    switch (call.kind) {
    case Kind::write:
    case Kind::grow:
        file.unsynced.push_back(call);
        break;
    case Kind::sync:
        for (const Call& change : std::exchange(file.unsynced, {})) {
            change_file(file.synced, change, always);
        }
        break;
    case Kind::sync_last_write:
        change_file(file.synced, file.unsynced.back(), always);
        file.unsynced.pop_back();
        break;
    case Kind::failed_sync:
        // Linux marks the pages clean, so that no later sync writes them.
        std::erase_if(file.unsynced, [](const Call& change) { return change.kind == Kind::write; });
        break;
    case Kind::link:
    case Kind::unlink:
    case Kind::rename:
        unsynced_names_.push_back(call);
        break;
    case Kind::sync_folder:
        for (const Call& change : std::exchange(unsynced_names_, {})) {
            change_name(names_, change);
        }
        break;
    }
}

Image Disk::cut(double chance, std::mt19937_64& random) const {
    const auto arrives = [&] { return std::bernoulli_distribution{chance}(random); };
    auto names = names_;
    for (const Call& change : unsynced_names_) {
        if (arrives()) {
            change_name(names, change);
        }
    }
    Image image;
    for (const auto& [name, inode] : names) {
        const File& file = files_.at(inode);
        std::string& bytes = image[name] = file.synced;
        for (const Call& change : file.unsynced) {
            // Half of the writes arrive whole or not at all, and the others are torn.
            if (random() % 2 == 0) {
                change_file(bytes, change, arrives);
            } else if (arrives()) {
                change_file(bytes, change, always);
            }
        }
    }
    return image;
}

} // namespace feedlog::test
