#pragma once

#include "storage/txn.hpp"

#include <feedlog/id.hpp>
#include <feedlog/units.hpp>

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// A stored type lists its members once, as `static void fields(auto& self, auto& visit)`, and
// `save` and `load` lay them out in that order with a checksum behind them. Members that are
// rarely set go last, in `visit.tail(...)`, where those at the end take no room while they are
// zero.

namespace feedlog {

static_assert(std::endian::native == std::endian::little,
              "values are stored as they lie in memory");

inline constexpr std::size_t checksum_bytes = sizeof(std::uint64_t);

/// A segment starts with a head of this size, which has a checksum of its own.
inline constexpr std::size_t segment_head_bytes = 104;

std::uint64_t checksum(std::string_view key, std::string_view bytes);

/// A checksum that depends on no key.
std::uint64_t digest_of(std::string_view bytes);

/// Fills the last bytes of `value` with the checksum of the rest.
void seal(std::string_view key, std::span<char> value);

/// Stores `bytes` with their checksum.
void save_bytes(Txn& transaction, std::string_view key, std::string_view bytes);

/// The value less its checksum, if that holds.
std::optional<std::string_view> unseal(Record record);

/// Whether a value is the one that was stored under its key. It reads only the head of a segment.
bool belongs_to_key(Record record);

/// The key that a damaged record had, if one flipped bit in it is all that is wrong.
std::optional<std::string> true_key_of(Record record);

/// Whether a value that lies next to its key is damaged by more than one flipped bit. The damage
/// may then have reached the key.
bool is_garbled(Record record);

/// Names a record by its key, for a person.
std::string describe_record(std::string_view key);

/// The error for a record other than a segment.
Error damaged_record(std::string_view key);

/// The record with this key. Throws `damaged` if a damaged key hides it, which must not pass for
/// its absence.
std::optional<Record> find_record(const Txn& transaction, std::string_view key);

template <class T>
concept Plain = std::has_unique_object_representations_v<T>;

class FieldWriter {
public:
    FieldWriter() = default;
    FieldWriter(const FieldWriter&) = delete;
    FieldWriter& operator=(const FieldWriter&) = delete;

    template <class... Fields>
    void operator()(const Fields&... fields) {
        (write(fields), ...);
    }

    template <class... Fields>
    void tail(const Fields&... fields) {
        std::size_t seen = 0;
        std::size_t needed = 0;
        ((++seen, needed = fields != Fields{} ? seen : needed), ...);
        ((needed > 0 ? (--needed, write(fields)) : void()), ...);
    }

    /// Unlike `std::string::append`, this is inlined, which matters for a marker's 40 fields.
    [[gnu::always_inline]] void append(const void* bytes, std::size_t size) {
        if (size > buffer_.size() - size_) [[unlikely]] {
            grow(size);
        }
        std::memcpy(buffer_.data() + size_, bytes, size);
        size_ += size;
    }

    std::string_view bytes() const { return {buffer_.data(), size_}; }
    std::span<char> span() { return buffer_.first(size_); }

private:
    void grow(std::size_t more_bytes);

    void write(const std::string& text) { write(std::string_view{text}); }

    template <Plain T>
    void write(const T& value) {
        append(&value, sizeof value);
    }

    /// For values that are never zero.
    template <Plain T>
    void write(const std::optional<T>& value) {
        write(value.value_or(T{}));
    }

    template <Plain T>
    void write(const std::vector<T>& items) {
        write(static_cast<std::uint32_t>(items.size()));
        for (const T& item : items) {
            write(item);
        }
    }

    void write(std::string_view text) {
        write(static_cast<std::uint32_t>(text.size()));
        append(text.data(), text.size());
    }

    std::array<char, 2048> small_; ///< Most records fit in here, and so cost no allocation.
    std::string large_;
    std::span<char> buffer_{small_};
    std::size_t size_ = 0;
};

class FieldReader {
public:
    explicit FieldReader(std::string_view bytes) : rest_{bytes} {}

    template <class... Fields>
    void operator()(Fields&... fields) {
        (read(fields), ...);
    }

    template <class... Fields>
    void tail(Fields&... fields) {
        // A release may add members at the end.
        ((rest_.empty() ? void() : read(fields)), ...);
    }

    /// Whether a field reached past the end.
    bool overran() const { return overrun_; }

    /// Whether the fields took all the bytes and no more.
    bool fitted() const { return !overrun_ && rest_.empty(); }

private:
    template <Plain T>
    void read(T& value) {
        overrun_ = overrun_ || rest_.size() < sizeof value;
        if (!overrun_) {
            std::memcpy(static_cast<void*>(&value), rest_.data(), sizeof value);
            rest_.remove_prefix(sizeof value);
        }
    }

    template <Plain T>
    void read(std::optional<T>& value) {
        T stored{};
        read(stored);
        value = stored == T{} ? std::nullopt : std::optional{stored};
    }

    template <Plain T>
    void read(std::vector<T>& items) {
        std::uint32_t count = 0;
        for (read(count); count > 0 && !overrun_; --count) {
            read(items.emplace_back());
        }
    }

    void read(std::string& text) {
        std::uint32_t size = 0;
        read(size);
        overrun_ = overrun_ || rest_.size() < size;
        text = rest_.substr(0, size);
        rest_.remove_prefix(text.size());
    }

    std::string_view rest_;
    bool overrun_ = false;
};

/// The value of a record whose key says it all.
struct NoFields {
    static void fields(auto& /*self*/, auto& /*visit*/) {}
};

template <class T>
void save(Txn& transaction, std::string_view key, const T& value) {
    FieldWriter writer;
    T::fields(value, writer);
    save_bytes(transaction, key, writer.bytes());
}

/// Throws `damaged`.
template <class T>
T decode(Record record) {
    const auto bytes = unseal(record);
    FieldReader reader{bytes.value_or("")};
    T value{};
    T::fields(value, reader);
    if (!bytes || !reader.fitted()) {
        throw damaged_record(record.key);
    }
    return value;
}

template <class T>
std::optional<T> load(const Txn& transaction, std::string_view key) {
    const auto record = find_record(transaction, key);
    return record ? std::optional{decode<T>(*record)} : std::nullopt;
}

} // namespace feedlog
