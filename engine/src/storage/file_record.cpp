#include "storage/file_record.hpp"

#include "base/descriptor.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace feedlog {

FileRecord FileRecord::fresh(Durability durability) {
    FileRecord record;
    record.durability = durability;
    std::ranges::copy(boost::uuids::random_generator{}(), record.uuid.begin());
    return record;
}

FileRecord FileRecord::read(const Txn& transaction, const std::filesystem::path& path) {
    const auto record = find_record(transaction, keys::file);
    if (!record) {
        throw file_failure(ErrorCode::unsupported_format, path,
                           "is not a feedlog file: it is another program's LMDB database");
    }
    // Every format keeps this checksum, so that a flipped bit cannot pass for a later version.
    const auto version = number_at<std::uint32_t>(unseal(*record).value_or(""), 0);
    if (version > format_version) {
        throw file_failure(ErrorCode::unsupported_format, path,
                           fmt::format("has format {}, and this release reads up to format {}: use "
                                       "a newer feedlog",
                                       version, format_version));
    }
    return decode<FileRecord>(*record);
}

std::string FileRecord::uuid_text() const {
    boost::uuids::uuid value{};
    std::ranges::copy(uuid, value.begin());
    return boost::uuids::to_string(value);
}

Counters Counters::read(const Txn& transaction) {
    const auto counters = load<Counters>(transaction, keys::counters);
    if (!counters) {
        throw damaged_record(keys::counters);
    }
    return *counters;
}

ScrubRecord ScrubRecord::read(const Txn& transaction) {
    const auto record = transaction.first_in(keys::scrub);
    if (record && !unseal(*record)) {
        return {.requested = 1, .has_plain_keys = true};
    }
    return record ? decode<ScrubRecord>(*record) : ScrubRecord{};
}

void ScrubRecord::request(Txn& transaction) {
    ScrubRecord record = read(transaction);
    ++record.requested;
    save(transaction, keys::scrub, record);
}

} // namespace feedlog
