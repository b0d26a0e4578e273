#include "tuner/jobs/bisect/commit_builds.hpp"

namespace abba::tuner {

CommitBuilds::CommitBuilds(Host& host, BuildOptions options, const std::string& bad)
    : host_(host), options_(std::move(options)) {
  options_.worktree_label = "a bisection";
  if (!options_.project && project_at(resolve_ref(options_.repository, bad))) options_.lender = bad;
}

std::pair<const BuiltRef&, const BuiltRef&> CommitBuilds::build(const std::string& a,
                                                                const std::string& b) {
  std::erase_if(built_, [&](const auto& entry) { return entry.first != a && entry.first != b; });
  for (const std::string& commit : {a, b}) {
    if (built_.contains(commit)) continue;
    built_.emplace(commit, build_refs(host_, {commit}, options_).at(0));
  }
  return {built_.at(a), built_.at(b)};
}

}  // namespace abba::tuner
