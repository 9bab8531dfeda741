#pragma once

#include <string>

#include "http/large_bodies.hpp"
#include "http/unguessable_id.hpp"
#include "plumbing/sha1.hpp"

namespace sluice::detail {

/// A part of a key, or its digest if it is large. Nobody can aim for a collision, as the digest has a secret.
[[nodiscard]] inline std::string shortened(std::string part) {
    static const std::string secret = unguessable_id();
    return part.size() < large_body_bytes ? std::move(part)
                                          : secret + sha1_of(std::move(part.insert(0, secret)));
}

}  // namespace sluice::detail
