#include "tuner/git/checkout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/json_text.hpp"
#include "tuner/git/content_settings.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;

// The content settings under which a copy's files were written, and those that are to apply.
constexpr const char* kSettings = ".git/abba-settings";
constexpr const char* kNewSettings = ".git/abba-settings.new";

// The files that are absent only because the checkout is sparse, each ended by a NUL.
std::string left_out_of(const fs::path& checkout) {
  std::string names;
  for (const std::string& entry : Git(checkout).list({"ls-files", "-t", "-z"})) {
    if (entry.starts_with("S ") && !fs::exists(fs::symlink_status(checkout / entry.substr(2)))) {
      names += entry.substr(2) + '\0';
    }
  }
  return names;
}

class Copier {
 public:
  Copier(fs::path scratch, const std::vector<fs::path>& own_files) : scratch_(std::move(scratch)) {
    for (const fs::path& path : own_files) own_.push_back(fs::weakly_canonical(fs::absolute(path)));
  }

  void copy(const Revision& revision, const fs::path& target) {
    const bool files_are_outdated = renew_repository(revision.root, target);
    const Git git(target);
    const std::string committed = git({"rev-parse", revision.commit + "^{tree}"});
    const std::string tree =
        revision.is_working_tree() ? snapshot(revision.root, target) : committed;
    result.dirty = result.dirty || tree != committed;
    git({"read-tree", "--reset", "-u", "--no-recurse-submodules", tree});
    if (files_are_outdated) {  // Without its index, git writes every file again.
      fs::remove(target / ".git/index");
      git({"read-tree", "--reset", "-u", "--no-recurse-submodules", tree});
    }
    fs::rename(target / kNewSettings, target / kSettings);
    git({"update-ref", "--no-deref", "HEAD", revision.commit});

    for (const std::string& entry : git.list({"ls-files", "--stage", "-z"})) {
      constexpr std::string_view kSubmodule = "160000 ";  // Then "COMMIT STAGE\tPATH".
      if (!entry.starts_with(kSubmodule)) continue;
      const std::string path = entry.substr(entry.find('\t') + 1);
      const std::string commit =
          entry.substr(kSubmodule.size(), entry.find(' ', kSubmodule.size()) - kSubmodule.size());
      if (!fs::exists(revision.root / path / ".git")) continue;
      if (!Git(revision.root / path).attempt({"cat-file", "-e", commit})) {
        throw std::invalid_argument(
            fmt::format("the submodule {} lacks commit {}, which {} needs; fetch it there", path,
                        commit, revision.name()));
      }
      copy({revision.root / path, revision.ref, commit}, target / path);
    }
  }

  Checkout result;

 private:
  // A new one each time has today's refs, and neither old snapshots nor refs to pruned objects.
  // `git clone` would refuse a container's checkout, as safe.directory names it and not its .git.
  // Returns whether the files at `target` were written under other filters or line endings.
  bool renew_repository(const fs::path& source, const fs::path& target) const {
    const Git user(source), git(scratch_);
    const fs::path theirs = source / user({"rev-parse", "--git-common-dir"});
    const fs::path old = target / ".git", renewed = scratch_ / ".git";
    fs::remove_all(scratch_);
    fs::create_directories(scratch_);
    git({"init", "--quiet",
         "--template=", "--object-format=" + user({"rev-parse", "--show-object-format"})});
    std::ofstream(renewed / "objects/info/alternates") << (theirs / "objects").string() << '\n';
    if (fs::exists(theirs / "shallow")) fs::copy_file(theirs / "shallow", renewed / "shallow");
    const std::string refs = user({"for-each-ref", "--format=create %(refname) %(objectname)",
                                   "refs/heads", "refs/remotes", "refs/tags"});
    if (!refs.empty()) git({"update-ref", "--stdin"}, refs + '\n');
    const std::string settings = copy_content_settings(source, scratch_);
    std::ofstream(scratch_ / kNewSettings) << settings;
    const bool same = fs::exists(target / kSettings) &&
                      base::read_text_file(target / kSettings, base::kMostJsonBytes) == settings;
    for (const char* kept : {"index", "modules"}) {
      if (fs::exists(old / kept)) fs::rename(old / kept, renewed / kept);
    }
    fs::remove_all(old);
    fs::create_directories(target);
    fs::rename(renewed, old);
    return !same && fs::exists(old / "index");
  }

  bool is_own(const std::string& path) const {
    return std::ranges::any_of(own_, [&](const std::string& own) {
      return path == own || path.starts_with(own + '/') || path == own + "-wal" ||
             path == own + "-shm" || path == own + "-journal";
    });
  }

  std::string untracked_files(const fs::path& source) {
    std::string names;
    for (const std::string& name :
         Git(source).list({"ls-files", "--others", "--exclude-standard", "-z"})) {
      const fs::path path = source / name;
      if (name.ends_with('/') || is_own(path)) continue;  // The first is a nested repository.
      if (fs::is_regular_file(fs::symlink_status(path)) &&
          fs::file_size(path) > kMostUntrackedBytes) {
        result.too_large.push_back(name);
      } else {
        names += name + '\0';
      }
    }
    return names;
  }

  // Stores the files at `source` as a tree of `target`, whose own index is set aside meanwhile.
  std::string snapshot(const fs::path& source, const fs::path& target) {
    const fs::path repository = target / ".git", index = repository / "index";
    const auto git = [&](Words arguments, const std::string& input = "") {
      arguments.insert(arguments.begin(), {"--git-dir", repository, "--work-tree", source});
      return Git(source)(arguments, input);
    };
    const bool had_index = fs::exists(index);
    if (had_index) fs::rename(index, scratch_ / "index");
    git({"update-index", "-z", "--index-info"}, Git(source)({"ls-files", "--stage", "-z"}));
    git({"update-index", "--skip-worktree", "-z", "--stdin"}, left_out_of(source));
    git({"add", "--update"});
    git({"update-index", "--add", "--remove", "-z", "--stdin"}, untracked_files(source));
    std::string tree = git({"write-tree"});
    fs::remove(index);
    if (had_index) fs::rename(scratch_ / "index", index);
    return tree;
  }

  fs::path scratch_;
  Words own_;
};

}  // namespace

Checkout check_out(const Revision& revision, const Worktree& worktree,
                   const std::vector<fs::path>& own_files) {
  Copier copier(worktree.scratch(), own_files);
  copier.copy(revision, worktree.tree());
  worktree.keep();
  return copier.result;
}

}  // namespace abba::tuner
