#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace abba::results {

struct MergeSource {
  std::string path;
  std::optional<std::set<std::string>> only;  // The uids of the runs to take, if not all.
};

// Counts of runs.
struct Merged {
  int64_t added = 0, updated = 0, unchanged = 0;
};

// Copies the runs that `target` lacks, and replaces its unfinished runs by copies that got further.
// Those keep their ids. After any error, or a throw from `check`, the target is as it was. Returns
// the counts of each source.
std::vector<Merged> merge(
    const std::string& target, const std::vector<MergeSource>& sources,
    const std::function<void()>& check = [] {});

}  // namespace abba::results
