#pragma once

// Files of the source tree that the worker holds, so that a bundle needs nothing beside it: the
// headers that users' kernels include, and the kernels that `abba kernel new` starts from.

#include <map>
#include <string_view>

namespace abba::decode {

// By their paths in the tree.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace abba::decode
