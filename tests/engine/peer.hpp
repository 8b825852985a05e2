#pragma once

#include "support/process.hpp"

#include <string>
#include <vector>

namespace feedlog::test {

/// Another process that has a log open. tests/peer/main.cpp lists its commands.
class Peer {
public:
    /// `launcher` is a command to run it under. `arguments` are the path and, to only read, `read`.
    explicit Peer(const std::vector<std::string>& arguments, std::vector<std::string> launcher = {})
        : process_{command(std::move(launcher), arguments)}, opening_{process_.read_line()} {}

    /// How opening the log went.
    const std::string& opening() const { return opening_; }

    std::string ask(const std::string& line) {
        process_.write(line + '\n');
        return process_.read_line();
    }

    Process& process() { return process_; }

private:
    static std::vector<std::string> command(std::vector<std::string> words,
                                            const std::vector<std::string>& arguments) {
        words.emplace_back(TEST_PEER);
        words.insert(words.end(), arguments.begin(), arguments.end());
        return words;
    }

    Process process_;
    std::string opening_;
};

/// A launcher that gives the peer mounts of its own, which `script` sets up.
inline std::vector<std::string> with_mounts(const std::string& script) {
    return {"unshare", "--map-root-user", "--mount", "sh", "-c", script + R"( && exec "$@")", "sh"};
}

} // namespace feedlog::test
