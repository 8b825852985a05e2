#include "support/scratch.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace feedlog::test {

Scratch::Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "feedlog-test-XXXXXX";
    if (::mkdtemp(pattern.data()) == nullptr) {
        throw std::system_error{errno, std::generic_category(), pattern};
    }
    path_ = std::filesystem::canonical(pattern);
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

void keep_scratch_in_memory() {
    ::setenv("TMPDIR", "/dev/shm", 1); // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
}

std::string read_file(const std::filesystem::path& path) {
    std::ifstream in;
    in.exceptions(std::ios::failbit);
    in.open(path, std::ios::binary);
    std::ostringstream bytes;
    bytes << in.rdbuf();
    return bytes.str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
    std::ofstream out;
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out.open(path, std::ios::binary);
    out << bytes << std::flush;
}

} // namespace feedlog::test
