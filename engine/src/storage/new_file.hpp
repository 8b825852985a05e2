#pragma once

#include "base/descriptor.hpp"
#include "storage/lmdb_handle.hpp"
#include "storage/txn.hpp"

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace feedlog {

/// A log file that is being created. It gets its name only once it is whole and synced, so that a
/// crash never leaves half a log. Until then it has no name at all, where the file system allows.
class NewFile {
public:
    explicit NewFile(std::filesystem::path destination);
    NewFile(const NewFile&) = delete;
    NewFile& operator=(const NewFile&) = delete;
    ~NewFile();

    void take_owner_and_mode_of(const Descriptor& original) const;

    /// Throws `no_space` unless the disk has room for about this much.
    void start(std::uint64_t expected_bytes);

    /// Where to write next. It is committed and begun anew as it fills, which bounds its memory.
    Txn& transaction();

    /// Adds bytes of a log that is already made, in place of the two calls above.
    void append(std::string_view bytes) const;

    // Each of these ends the work.

    /// Gives the file its name. Returns false if that is taken.
    [[nodiscard]] bool publish();

    /// Gives the file its name in place of the file that has it.
    void replace();

    Descriptor keep_nameless();

private:
    std::string current_path() const;
    void commit();
    void finish();
    void sync() const;
    bool link_as(const std::string& name) const;

    std::filesystem::path destination_;
    std::string temporary_name_; ///< Empty while it has none.
    Descriptor descriptor_;
    LmdbHandle lmdb_{nullptr, nullptr};
    std::optional<Txn> transaction_;
};

/// Publishes a new file that `fill` has written. Throws `conflict` if the name is taken.
void create_file(const std::filesystem::path& destination,
                 const std::function<void(NewFile&)>& fill);

} // namespace feedlog
