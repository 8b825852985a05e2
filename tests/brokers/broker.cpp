#include "brokers/broker.hpp"

#include "internal/decoding.hpp"

namespace feedlog::test {

std::string data_in(std::string_view event) {
    for (const JsonMember& member : members_of(event)) {
        if (member.name == "data") {
            return std::string{member.value};
        }
    }
    return "";
}

} // namespace feedlog::test
