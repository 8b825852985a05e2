#pragma once

// gzip and zstd, for segments, HTTP bodies and input files. Any thread may call these functions.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace feedlog {

enum class Coding { gzip, zstd };

/// The name in `Content-Encoding`.
std::string_view to_string(Coding coding);

/// The coding of that name, which is in lower case.
std::optional<Coding> coding_named(std::string_view name);

inline constexpr std::size_t magic_number_bytes = 4;

/// The coding whose magic number these bytes start with.
std::optional<Coding> coding_of(std::string_view start);

/// Compresses at the fastest level.
std::string compress(Coding coding, std::string_view bytes);

/// Returns false unless `frame` is zstd that fills `output` exactly.
[[nodiscard]] bool decompress_frame(std::string_view frame, std::span<char> output);

/// The size of the zstd frame that these bytes start with, if it is whole.
std::optional<std::size_t> frame_bytes(std::string_view bytes);

/// Decompresses input that arrives in pieces, in bounded memory. Bad input throws `invalid_event`.
class Decompressor {
public:
    explicit Decompressor(Coding coding);
    Decompressor(Decompressor&&) noexcept;
    Decompressor& operator=(Decompressor&&) noexcept;
    ~Decompressor();

    /// Takes the next piece, which must last until `next` has returned an empty view.
    void give(std::string_view input);

    /// The next part of the output, until the next call. It is empty when more input is needed.
    std::string_view next();

    /// Throws if the input has stopped before the end of the compressed data.
    void finish() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace feedlog
