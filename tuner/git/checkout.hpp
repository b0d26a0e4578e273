#pragma once

// Copies a revision out of the user's repository, which is only read. `git worktree add` would
// write there and run its hooks, so a copy is a repository of its own that borrows the objects.

#include "tuner/git/git.hpp"
#include "tuner/git/worktree_cache.hpp"

namespace abba::tuner {

inline constexpr uintmax_t kMostUntrackedBytes = uintmax_t{64} << 20;

struct Checkout {
  bool dirty = false;  // It differs from the commit.
  Words too_large;     // Untracked files that were left out.
};

// Rewrites only the files that differ, so that a build is incremental. Submodules that the user has
// checked out come too. A working tree brings the untracked files that git does not ignore, but for
// the `own_files` of abba: each a folder, a file, or a database with its journals.
Checkout check_out(const Revision& revision, const Worktree& worktree,
                   const std::vector<std::filesystem::path>& own_files);

}  // namespace abba::tuner
