#include "commands/append_progress.hpp"

#include "console/output.hpp"

#include <feedlog/text.hpp>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <sys/file.h>
#include <sys/utsname.h>

namespace feedlog::tools {

std::optional<FileProducer> FileProducer::take(const std::vector<std::filesystem::path>& inputs) {
    utsname system{};
    ::uname(&system);
    std::string place = system.nodename;
    for (const auto& input : inputs) {
        if (input == "-" || !std::filesystem::is_regular_file(input)) {
            return std::nullopt;
        }
        place.append(1, '\0').append(std::filesystem::canonical(input));
    }
    const boost::uuids::name_generator_sha1 hash{boost::uuids::ns::url()};
    FileProducer producer;
    producer.name_ = "append-" + to_string(hash(place));
    std::FILE* const first = std::fopen(inputs.front().c_str(), "re");
    if (first == nullptr) {
        return std::nullopt;
    }
    producer.locked_input_ = {first, std::fclose};
    const bool is_taken = ::flock(::fileno(first), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (is_taken) {
        warn("another run is reading " + quote(inputs.front().native()) +
             ", or is stopped with it, so this one appends all the events");
        return std::nullopt;
    }
    return producer;
}

bool start_with(const std::vector<std::filesystem::path>& inputs, const InputReaderOptions& options,
                const ProducerState& stored) {
    ProducerState start{.sequence = stored.sequence};
    read_inputs(inputs, options, {}, [&](const Drafts& drafts) {
        for (std::size_t index = 0; index < drafts.size() && start.events < stored.events;
             ++index) {
            start.add(drafts[index]);
        }
    });
    return start == stored;
}

} // namespace feedlog::tools
