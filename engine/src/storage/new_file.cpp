#include "storage/new_file.hpp"

#include "storage/space.hpp"

#include <fcntl.h>
#include <lmdb.h>
#include <unistd.h>

#include <cstdlib>

namespace feedlog {

NewFile::NewFile(std::filesystem::path destination)
    : destination_{std::move(destination)}, temporary_{destination_.native() + "-new-XXXXXX"},
      descriptor_{::mkostemp(temporary_.data(), O_CLOEXEC)} {
    if (!descriptor_) {
        throw system_failure(errno, "create", destination_);
    }
}

NewFile::~NewFile() {
    ::unlink(temporary_.c_str());
}

void NewFile::write(const std::function<void(Transaction&)>& fill) {
    if (!lmdb_) {
        lmdb_ = open_lmdb(temporary_, MDB_NOLOCK | MDB_NOSYNC, roomy_map_bytes(0));
    }
    MDB_txn* handle = nullptr;
    check_lmdb(mdb_txn_begin(lmdb_.get(), nullptr, 0, &handle), "write a new log");
    Transaction transaction{handle};
    fill(transaction);
    check_lmdb(transaction.commit(), "write a new log");
}

bool NewFile::publish() {
    const std::uint64_t used = used_bytes(lmdb_);
    lmdb_.reset();
    const auto size = static_cast<off_t>(used + reserve_bytes(used));
    if (const int failure = ::posix_fallocate(descriptor_.get(), 0, size); failure != 0) {
        throw system_failure(failure, "create", destination_);
    }
    if (::fsync(descriptor_.get()) != 0) {
        throw system_failure(errno, "sync", destination_);
    }
    // Unlike rename, link never replaces a file that another process made meanwhile.
    if (::link(temporary_.c_str(), destination_.c_str()) != 0) {
        if (errno == EEXIST) {
            return false;
        }
        throw system_failure(errno, "create", destination_);
    }
    ::unlink(temporary_.c_str());
    sync_directory_of(destination_);
    return true;
}

} // namespace feedlog
