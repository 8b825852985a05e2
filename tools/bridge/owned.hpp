#pragma once

#include <memory>

namespace feedlog::bridge {

template <auto destroy>
struct Destroyer {
    void operator()(auto* object) const { destroy(object); }
};

/// Owns an object of a C library, which the function `destroy` frees.
template <class Object, auto destroy>
using Owned = std::unique_ptr<Object, Destroyer<destroy>>;

} // namespace feedlog::bridge
