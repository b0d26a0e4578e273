#pragma once

#include "tuner/git/git.hpp"

namespace abba::tuner {

class ProgramFailed : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The lines that a quick command prints. If it is missing, fails or hangs, the error quotes it.
Words output_of(const Words& command);

}  // namespace abba::tuner
