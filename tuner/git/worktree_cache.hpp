#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/file_lock.hpp"

namespace abba::tuner {

inline constexpr size_t kMostWorktrees = 8;

// A numbered folder of the cache, which no other process uses or removes while this lives.
class Worktree {
 public:
  // Takes a free worktree that was last labelled `label`, or else an empty one, so it never waits
  // for another run. The free ones that were used longest ago are removed to keep the bound.
  // Refuses a `cache` that is neither empty nor one already.
  Worktree(const std::filesystem::path& cache, std::string label);

  std::filesystem::path tree() const { return folder_ / "tree"; }
  std::filesystem::path log() const { return folder_ / "build.log"; }
  std::filesystem::path scratch() const { return folder_ / "scratch"; }

  // When an earlier run last wrote here, if what it left is still there.
  std::optional<std::filesystem::file_time_type> last_used() const { return last_used_; }

  void empty();
  // Until this is called the folder has no label, so one that was left half written is not reused.
  // Each call counts as a use.
  void keep() const;

 private:
  std::filesystem::path folder_;
  std::string label_;
  std::optional<std::filesystem::file_time_type> last_used_;
  std::optional<base::FileLock> lock_;
};

}  // namespace abba::tuner
