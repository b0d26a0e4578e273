#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace abba::base {

// A path that cannot be written is bad input, but a full or broken disk is not.
[[noreturn]] inline void throw_write_error(const std::string& what, int error) {
  const std::string message = what + ": " + std::strerror(error);
  if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO) {
    throw std::runtime_error(message);
  }
  throw std::invalid_argument(message);
}

}  // namespace abba::base
