#pragma once

#include <string_view>

namespace abba::decode {

// The sources that this program was built from. The commit is empty outside a git checkout.
struct Revision {
  std::string_view commit;
  bool dirty = false;
};

Revision revision();

}  // namespace abba::decode
