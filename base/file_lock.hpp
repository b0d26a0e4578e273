#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace abba::results {

// A named lock among the abba processes of one machine. The kernel frees it when its holder dies,
// so it tells a live run from a killed one, and lets runs take turns on a GPU.
class HostLock {
 public:
  explicit HostLock(std::string_view name);

  bool try_take();
  bool held_elsewhere() const;

 private:
  Descriptor file_;
  off_t byte_;
};

std::string host_name();

}  // namespace abba::results
