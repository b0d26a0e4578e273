#pragma once

// The text that abba writes for a call: before a user's kernel, and as a new one.

#include <string>

#include "variants/call.hpp"

namespace abba::decode {

// Its includes, constants, types and Arguments.
std::string prelude_of(const Call& call);

// A correct kernel for a site of `model`, which may be empty, to be saved as `path`. It opens no
// GPU.
std::string new_kernel(const std::string& path, const std::string& device, std::string model,
                       const std::string& site);

}  // namespace abba::decode
