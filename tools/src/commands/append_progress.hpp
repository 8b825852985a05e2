#pragma once

// How `append` goes on where an earlier run stopped.
//
// A run on files is a producer whose name comes from their paths. The feed counts that producer's
// events and keeps a digest of them, so a later run can tell how far its input is already stored.
// A run that finishes has the feed forget it.

#include "internal/input_reader.hpp"

#include <feedlog/endpoint.hpp>

#include <cstdio>
#include <memory>

namespace feedlog::tools {

/// The producer of all runs on the same files. Only one run at a time has it.
class FileProducer {
public:
    /// Nothing unless all inputs are named, regular files, and no other run is reading them.
    static std::optional<FileProducer> take(const std::vector<std::filesystem::path>& inputs);

    const std::string& name() const { return name_; }

private:
    std::string name_;
    std::shared_ptr<std::FILE> locked_input_;
};

/// Whether the inputs start with the events that the producer has stored.
bool start_with(const std::vector<std::filesystem::path>& inputs, const InputReaderOptions& options,
                const ProducerState& stored);

} // namespace feedlog::tools
