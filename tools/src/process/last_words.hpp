#pragma once

#include <functional>
#include <thread>

namespace feedlog::tools {

/// While it lives, SIGINT and SIGTERM first run `speak`, on a thread of its own, and then end the
/// process as they would have. Construct it before starting any other thread.
class LastWords {
public:
    explicit LastWords(std::function<void()> speak);
    LastWords(const LastWords&) = delete;
    LastWords& operator=(const LastWords&) = delete;
    ~LastWords();

private:
    std::jthread listener_;
};

} // namespace feedlog::tools
