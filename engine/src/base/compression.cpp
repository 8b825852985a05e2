#include "internal/compression.hpp"

#include <feedlog/error.hpp>

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <new>

namespace feedlog {

namespace {

/// zlib's largest window, and its way to ask for the framing of gzip.
constexpr int gzip_window_bits = MAX_WBITS + 16;

template <class Context>
using ZstdContext = std::unique_ptr<Context, std::size_t (*)(Context*)>;

void expect_allocated(bool allocated) {
    if (!allocated) {
        throw std::bad_alloc{};
    }
}

ZstdContext<ZSTD_DCtx> new_decompression_context() {
    ZstdContext<ZSTD_DCtx> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
    expect_allocated(context != nullptr);
    return context;
}

std::string to_zstd(std::string_view bytes) {
    std::string output(ZSTD_compressBound(bytes.size()), '\0');
    const std::size_t size =
        ZSTD_compress(output.data(), output.size(), bytes.data(), bytes.size(), 1);
    expect_allocated(ZSTD_isError(size) == 0);
    output.resize(size);
    return output;
}

std::string to_gzip(std::string_view bytes) {
    constexpr int default_memory_level = 8;
    z_stream stream{};
    expect_allocated(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window_bits,
                                  default_memory_level, Z_DEFAULT_STRATEGY) == Z_OK);
    const std::unique_ptr<z_stream, int (*)(z_stream*)> ending{&stream, deflateEnd};
    std::string output(deflateBound(&stream, bytes.size()), '\0');
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = static_cast<uInt>(output.size());
    expect_allocated(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    output.resize(stream.total_out);
    return output;
}

} // namespace

std::string_view to_string(Coding coding) {
    return coding == Coding::gzip ? "gzip" : "zstd";
}

std::optional<Coding> coding_named(std::string_view name) {
    if (name == "gzip" || name == "x-gzip") {
        return Coding::gzip;
    }
    return name == "zstd" ? std::optional{Coding::zstd} : std::nullopt;
}

std::optional<Coding> coding_of(std::string_view start) {
    if (start.starts_with("\x1F\x8B")) {
        return Coding::gzip;
    }
    // The second is the start of a frame to skip, which pzstd writes first.
    const bool is_zstd = start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("P*M\x18");
    return is_zstd ? std::optional{Coding::zstd} : std::nullopt;
}

std::string compress(Coding coding, std::string_view bytes) {
    return coding == Coding::gzip ? to_gzip(bytes) : to_zstd(bytes);
}

bool decompress_frame(std::string_view frame, std::span<char> output) {
    thread_local const auto context = new_decompression_context();
    return ZSTD_decompressDCtx(context.get(), output.data(), output.size(), frame.data(),
                               frame.size()) == output.size();
}

std::optional<std::size_t> frame_bytes(std::string_view bytes) {
    const std::size_t size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
    return ZSTD_isError(size) != 0 ? std::nullopt : std::optional{size};
}

class Decompressor::State {
public:
    explicit State(Coding coding) : coding_{coding} {
        if (coding == Coding::gzip) {
            expect_allocated(inflateInit2(&gzip_, gzip_window_bits) == Z_OK);
        } else {
            zstd_ = new_decompression_context();
        }
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { inflateEnd(&gzip_); }

    void give(std::string_view input) { input_ = input; }

    std::string_view next() {
        std::size_t size = 0;
        // After a full buffer the library may hold more output, even with no input left.
        while (size == 0 && (!input_.empty() || (was_full_ && !is_at_end_))) {
            size = coding_ == Coding::gzip ? step_gzip() : step_zstd();
            was_full_ = size == output_.size();
        }
        return {output_.data(), size};
    }

    void finish() const {
        if (!is_at_end_) {
            fail("it is cut short");
        }
    }

private:
    [[noreturn]] void fail(std::string_view cause) const {
        throw Error{ErrorCode::invalid_event,
                    fmt::format("the {} data cannot be read: {}", to_string(coding_), cause)};
    }

    std::size_t step_gzip() {
        // Several gzip files that are joined are one, and zeroes may pad each.
        if (is_at_end_) {
            input_.remove_prefix(std::min(input_.find_first_not_of('\0'), input_.size()));
            if (input_.empty()) {
                return 0;
            }
            inflateReset(&gzip_);
        }
        const auto offered = static_cast<uInt>(std::min(input_.size(), output_.size()));
        gzip_.next_in = reinterpret_cast<const Bytef*>(input_.data());
        gzip_.avail_in = offered;
        gzip_.next_out = reinterpret_cast<Bytef*>(output_.data());
        gzip_.avail_out = static_cast<uInt>(output_.size());
        const int status = inflate(&gzip_, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
            fail(gzip_.msg != nullptr ? gzip_.msg : zError(status));
        }
        is_at_end_ = status == Z_STREAM_END;
        input_.remove_prefix(offered - gzip_.avail_in);
        return output_.size() - gzip_.avail_out;
    }

    std::size_t step_zstd() {
        ZSTD_inBuffer input{input_.data(), input_.size(), 0};
        ZSTD_outBuffer output{output_.data(), output_.size(), 0};
        const std::size_t status = ZSTD_decompressStream(zstd_.get(), &output, &input);
        if (ZSTD_isError(status) != 0) {
            fail(ZSTD_getErrorName(status));
        }
        is_at_end_ = status == 0;
        input_.remove_prefix(input.pos);
        return output.pos;
    }

    Coding coding_;
    z_stream gzip_{};
    ZstdContext<ZSTD_DCtx> zstd_{nullptr, ZSTD_freeDCtx};
    std::string_view input_;
    std::array<char, std::size_t{64} << 10> output_{};
    bool was_full_ = false;
    bool is_at_end_ = false;
};

Decompressor::Decompressor(Coding coding) : state_{std::make_unique<State>(coding)} {}
Decompressor::Decompressor(Decompressor&&) noexcept = default;
Decompressor& Decompressor::operator=(Decompressor&&) noexcept = default;
Decompressor::~Decompressor() = default;

void Decompressor::give(std::string_view input) {
    state_->give(input);
}

std::string_view Decompressor::next() {
    return state_->next();
}

void Decompressor::finish() const {
    state_->finish();
}

} // namespace feedlog
