#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <span>

namespace feedlog {

class WriteContext;

/// One caller's part of a commit.
struct Job {
    /// May run more than once, each time on a new transaction. Only the last run counts.
    std::function<void(WriteContext&)> apply;

    /// Roughly what it writes, which bounds the size of a group.
    std::size_t bytes = 0;

    bool is_alone = false; ///< Whether it needs a transaction of its own.

    std::exception_ptr failure{};
};

/// Group commit. Jobs that arrive while a commit is under way share the next one, in the order of
/// their arrival. A blocking caller that finds no commit under way leads one on its own thread.
class CommitQueue {
public:
    /// Commits a group, and sets the `failure` of each job that did not go in. It does not throw.
    using Commit = std::function<void(std::span<Job* const>)>;
    using Done = std::function<void(std::exception_ptr)>;

    explicit CommitQueue(Commit commit);
    CommitQueue(const CommitQueue&) = delete;
    CommitQueue& operator=(const CommitQueue&) = delete;
    ~CommitQueue();

    /// Returns once the job is committed, or throws its failure.
    void run(Job job);

    /// Returns at once. `done` runs on the queue's own thread, which starts on first use.
    void submit(Job job, Done done);

    /// Waits until the `done` of every job submitted so far has run.
    void drain();

private:
    class State;
    std::shared_ptr<State> state_;
};

} // namespace feedlog
