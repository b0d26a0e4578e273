#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

namespace abba::test {

inline bool switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

// On a GPU machine a skipped test would pass for a green one, so ABBA_REQUIRE_GPU=1 forbids skips.
inline bool gpu_required() { return switched_on("ABBA_REQUIRE_GPU"); }

}  // namespace abba::test

// Unless `available`, leaves the test body or SetUp(): as skipped, or as failed if a GPU is
// required.
#define ABBA_NEED_GPU(available, reason)                                              \
  do {                                                                                \
    if (!(available)) {                                                               \
      if (::abba::test::gpu_required()) FAIL() << "ABBA_REQUIRE_GPU=1: " << (reason); \
      GTEST_SKIP() << (reason);                                                       \
    }                                                                                 \
  } while (false)
