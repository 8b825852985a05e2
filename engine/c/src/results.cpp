#include "results.hpp"

#include <cstdlib>
#include <memory>

namespace feedlog::c {
namespace {

/// Two numbers of 20 digits, a hyphen and a zero byte.
constexpr std::size_t most_id_bytes = 42;

/// Hands out the parts of a zeroed block. Text comes last, so that the structs are aligned.
class Block {
public:
    explicit Block(std::size_t bytes) : start_{static_cast<char*>(std::calloc(bytes, 1))} {
        if (!start_) {
            throw std::bad_alloc{};
        }
    }

    template <class Part>
    Part* take(std::size_t count) {
        char* const part = start_.get() + used_;
        used_ += count * sizeof(Part); // NOLINT(bugprone-sizeof-expression)
        return reinterpret_cast<Part*>(part);
    }

    const char* copy(std::string_view text) {
        char* const place = take<char>(text.size() + 1);
        text.copy(place, text.size());
        return place;
    }

    template <class First>
    First* release() {
        return reinterpret_cast<First*>(start_.release());
    }

private:
    struct Free {
        void operator()(char* block) const { std::free(block); }
    };

    std::unique_ptr<char, Free> start_;
    std::size_t used_ = 0;
};

} // namespace

char* pack(std::string_view text) {
    Block block{text.size() + 1};
    block.copy(text);
    return block.release<char>();
}

feedlog_receipt* pack(const AppendResult& result) {
    const std::size_t count = result.ids.size();
    Block block{sizeof(feedlog_receipt) + count * sizeof(char*) + (count + 1) * most_id_bytes};
    auto* const receipt = block.take<feedlog_receipt>(1);
    auto* const ids = block.take<const char*>(count);
    for (std::size_t i = 0; i < count; ++i) {
        ids[i] = block.copy(to_string(result.ids[i]));
    }
    *receipt = {.count = count,
                .ids = ids,
                .duplicates = result.duplicates,
                .tip = block.copy(to_string(result.tip))};
    return block.release<feedlog_receipt>();
}

feedlog_batch* pack(const Batch& batch) {
    const std::size_t count = batch.size();
    Block block{sizeof(feedlog_batch) + count * sizeof(feedlog_event) + batch.json().size() + 1 +
                (count + 3) * most_id_bytes};
    auto* const packed = block.take<feedlog_batch>(1);
    auto* const events = block.take<feedlog_event>(count);
    const char* const json = block.copy(batch.json());
    for (std::size_t i = 0; i < count; ++i) {
        const Event event = batch[i];
        events[i] = {.id = block.copy(to_string(event.id())),
                     .json = json + (event.json().data() - batch.json().data()),
                     .size = event.json().size()};
    }
    *packed = {.json = json,
               .size = batch.json().size(),
               .count = count,
               .events = events,
               .position = block.copy(to_string(batch.position())),
               .gap = batch.gap() ? block.copy(to_string(*batch.gap())) : nullptr,
               .rewound = batch.rewound() ? block.copy(to_string(*batch.rewound())) : nullptr};
    return block.release<feedlog_batch>();
}

} // namespace feedlog::c
