#pragma once

#include <span>

namespace abba::results {

inline constexpr int kApplicationId = 0x61626261;  // "abba"

// Script i takes a database from format i to format i + 1. A released script never changes.
std::span<const char* const> migrations();

}  // namespace abba::results
