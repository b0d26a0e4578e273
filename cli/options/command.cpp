#include "cli/options/command.hpp"

#include <algorithm>

namespace abba::cli {

std::string Option::key() const {
  std::string key = name.substr(name.find_first_not_of('-'));
  std::replace(key.begin(), key.end(), '-', '_');
  return key;
}

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace abba::cli
