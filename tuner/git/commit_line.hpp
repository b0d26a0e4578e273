#pragma once

#include "tuner/git/git.hpp"

namespace abba::tuner {

struct Commit {
  std::string id, subject;
  bool is_merge = false;
};

// From `good` to `bad`, both included, each a parent of the next: the first parent, wherever that
// leads to `good`. Throws std::invalid_argument unless `bad` is a commit that comes after `good`.
std::vector<Commit> commit_line(const std::filesystem::path& repository, const std::string& good,
                                const std::string& bad);

}  // namespace abba::tuner
