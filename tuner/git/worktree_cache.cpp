#include "tuner/git/worktree_cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "base/interrupts.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;

struct Slot {
  fs::path folder;
  std::optional<base::FileLock> lock;  // A file in the cache, for machines that share it.
  std::string label;
  fs::file_time_type used = fs::file_time_type::min();
};

fs::path folder_of(const fs::path& cache, size_t number) {
  return cache / fmt::format("worktree-{}", number);
}

// Those that no run holds, the most recently used first, and last the places that are empty. A
// lock file is never removed, so they are numbered without gaps.
std::vector<Slot> free_slots(const fs::path& cache, size_t& busy) {
  std::vector<Slot> slots;
  for (size_t number = 1;; ++number) {
    Slot slot{folder_of(cache, number)};
    const fs::path lock = slot.folder.string() + ".lock", label = slot.folder / "label";
    if (number > kMostWorktrees && !slots.empty() && !fs::exists(lock)) break;
    if (!slot.lock.emplace(lock).try_take()) {
      ++busy;
      continue;
    }
    if (std::ifstream file(label); std::getline(file, slot.label, '\0')) {
      slot.used = fs::last_write_time(label);
    }
    slots.push_back(std::move(slot));
  }
  std::ranges::stable_sort(slots, std::greater(), &Slot::used);
  return slots;
}

}  // namespace

Worktree::Worktree(const fs::path& cache, std::string label) try : label_(std::move(label)) {
  fs::create_directories(cache);
  const fs::path mark = cache / "worktrees.lock";
  // Someone else's worktree-1 would be taken for a stale one, and removed.
  if (!fs::is_empty(cache) && !fs::exists(mark)) {
    throw std::invalid_argument(fmt::format(
        "cannot keep worktrees in '{}', which holds other files; name a new or empty folder",
        cache.string()));
  }
  base::FileLock choosing(mark);
  choosing.take();
  size_t busy = 0;
  std::vector<Slot> slots = free_slots(fs::canonical(cache), busy);

  auto chosen = std::ranges::find(slots, label_, &Slot::label);
  const bool reused = chosen != slots.end();
  if (!reused) chosen = std::ranges::min_element(slots, {}, &Slot::used);
  folder_ = chosen->folder;
  last_used_ = chosen->used;
  lock_ = std::move(chosen->lock);
  slots.erase(chosen);
  for (const Slot& slot : slots) {
    if (++busy < kMostWorktrees && !slot.label.empty()) continue;
    fs::remove(slot.folder / "label");
    fs::remove_all(slot.folder);
  }
  fs::remove(folder_ / "label");
  if (!reused) empty();
} catch (const fs::filesystem_error& error) {
  base::check_interrupt();
  throw std::invalid_argument(fmt::format("cannot keep worktrees in '{}': {}: {}", cache.string(),
                                          error.path1().string(), error.code().message()));
}

void Worktree::empty() {
  last_used_.reset();
  fs::remove_all(folder_);
  fs::create_directories(folder_);
}

void Worktree::keep() const { std::ofstream(folder_ / "label") << label_; }

}  // namespace abba::tuner
