#include "tuner/git/worktree_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <system_error>
#include <vector>

#include "tuner/workers/host.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;
using results::Descriptor;

// Locks are files in the cache, so that they hold between machines that share it.
Descriptor take_lock(const fs::path& path, int flags) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (file.get() >= 0 && flock(file.get(), LOCK_EX | flags) == 0) return file;
  if (errno == EWOULDBLOCK) return Descriptor();
  throw fs::filesystem_error("lock", path, std::error_code(errno, std::generic_category()));
}

struct Slot {
  fs::path folder;
  Descriptor lock{-1};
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
    slot.lock = take_lock(lock, LOCK_NB);
    if (slot.lock.get() < 0) {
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

fs::path default_cache() {
  for (const auto& [name, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", ".cache"}}) {
    const char* folder = std::getenv(name);
    if (folder != nullptr && *folder == '/') return fs::path(folder) / below / "abba/worktrees";
  }
  throw std::invalid_argument("there is no folder for worktrees; set XDG_CACHE_HOME or HOME");
}

Worktree::Worktree(const fs::path& cache, std::string label) try : label_(std::move(label)) {
  fs::create_directories(cache);
  const fs::path mark = cache / "worktrees.lock";
  // Someone else's worktree-1 would be taken for a stale one, and removed.
  if (!fs::is_empty(cache) && !fs::exists(mark)) {
    throw std::invalid_argument(fmt::format(
        "cannot keep worktrees in '{}', which holds other files; name a new or empty folder",
        cache.string()));
  }
  const Descriptor choosing = take_lock(mark, 0);
  size_t busy = 0;
  std::vector<Slot> slots = free_slots(fs::canonical(cache), busy);

  auto chosen = std::ranges::find(slots, label_, &Slot::label);
  const bool reused = chosen != slots.end();
  if (!reused) chosen = std::ranges::min_element(slots, {}, &Slot::used);
  folder_ = chosen->folder;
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
  check_interrupt();
  throw std::invalid_argument(fmt::format("cannot keep worktrees in '{}': {}: {}", cache.string(),
                                          error.path1().string(), error.code().message()));
}

void Worktree::empty() const {
  fs::remove_all(folder_);
  fs::create_directories(folder_);
}

void Worktree::keep() const { std::ofstream(folder_ / "label") << label_; }

}  // namespace abba::tuner
