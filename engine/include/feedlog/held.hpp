#pragma once

#include <feedlog/error.hpp>

#include <concepts>
#include <memory>
#include <utility>

namespace feedlog {

/// An owning reference to a feed or a cursor store. It holds either a copy of a handle such as
/// `Feed`, or a `shared_ptr` to an object of the application's own.
template <class Interface>
class Held {
public:
    template <std::derived_from<Interface> Handle>
    Held(Handle handle) : object_{std::make_shared<const Handle>(std::move(handle))} {}

    template <std::derived_from<Interface> Object>
    Held(std::shared_ptr<Object> object) : object_{std::move(object)} {
        if (!object_) {
            throw Error{ErrorCode::invalid_argument, "the pointer to a feed or a store is null"};
        }
    }

    const Interface* operator->() const noexcept { return object_.get(); }
    const Interface& operator*() const noexcept { return *object_; }

private:
    std::shared_ptr<const Interface> object_;
};

} // namespace feedlog
