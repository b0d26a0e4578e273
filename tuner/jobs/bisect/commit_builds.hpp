#pragma once

#include "tuner/git/build_refs.hpp"

namespace abba::tuner {

// The builds of a bisection. They take turns in two worktrees, so each is incremental.
class CommitBuilds {
 public:
  // A commit without an abba.json borrows that of `bad`, or else the working tree's.
  CommitBuilds(Host& host, BuildOptions options, const std::string& bad);

  // Both stay until the next call. A build of the last call is kept, if it is wanted again.
  std::pair<const BuiltRef&, const BuiltRef&> build(const std::string& a, const std::string& b);

 private:
  Host& host_;
  BuildOptions options_;
  std::map<std::string, BuiltRef> built_;
};

}  // namespace abba::tuner
