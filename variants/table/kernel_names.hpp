#pragma once

// How users' kernels are named and recorded. The worker, the tuner and the tables agree on this.

#include <algorithm>
#include <string>
#include <string_view>

namespace abba::table {

// A worker's environment has each kernel's source under this and its name, and under the second
// prefix what a production build needs besides, as JSON.
inline constexpr const char* kSourceKey = "kernel source: ";
inline constexpr const char* kBuildKey = "kernel build: ";

// A variant is named as in "my_norm:THREADS=256,OVERLAP=1".
inline std::string kernel_of(std::string_view variant) {
  return std::string(variant.substr(0, variant.find(':')));
}

// Both a constant and a macro, for `#pragma unroll` and for `#if`.
inline std::string definition_of(const std::string& name, const std::string& value) {
  return "constexpr int " + name + " = " + value + ";\n#define " + name + " (" + value + ")\n";
}

inline std::string parameter_definitions(const std::string& variant) {
  std::string text;
  for (size_t at = variant.find(':'); at < variant.size();) {
    const size_t end = std::min(variant.find(',', at + 1), variant.size());
    const std::string setting = variant.substr(at + 1, end - at - 1);
    const size_t equals = setting.find('=');
    text += definition_of(setting.substr(0, equals), setting.substr(equals + 1));
    at = end;
  }
  return text;
}

}  // namespace abba::table
