#pragma once

// The shapes that `abba verify` checks. Each is run with up to as many rows or sequences as it has.
// They are small, so that the checks also end under a sanitizer.

#include <array>
#include <string>
#include <vector>

#include "variants/call.hpp"

namespace abba::checks {

struct Case {
  std::string note;  // what its signature does not say
  Call shape;
};

using Cases = std::vector<Case>;

std::vector<Encoding> computable_encodings();

Cases gemv_cases(EncodingKind kind);
Cases norm_cases();
Cases gated_norm_cases();
Cases embed_cases();
Cases translate_cases();
Cases pool_write_cases();
Cases attention_cases();
Cases delta_net_cases();
Cases sample_cases();
Cases route_cases();
Cases expert_gemv_cases();

// Marks an argument of a shape as given. Two that share an `identity` are the same array.
template <class T = void>
T* given(int identity = 0) {
  static std::array<int64_t, 2> places;
  return reinterpret_cast<T*>(&places.at(identity));
}

inline Output given_rows(Scalar type, int64_t stride) { return {given(), type, stride}; }

}  // namespace abba::checks
