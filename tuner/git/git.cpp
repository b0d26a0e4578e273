#include "tuner/git/git.hpp"

#include <fmt/format.h>

#include "base/run_child.hpp"

namespace abba::tuner {

Words command_in(const std::filesystem::path& folder, const Words& command) {
  Words words{"env", "--chdir=" + folder.string()};
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
                           "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}) {
    words.push_back(fmt::format("--unset={}", name));
  }
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

std::string Git::operator()(const Words& arguments, const std::string& input) const {
  Words command{"git", "--no-optional-locks"};
  for (const char* setting :
       {"core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false"}) {
    command.insert(command.end(), {"-c", setting});
  }
  command.insert(command.end(), arguments.begin(), arguments.end());
  base::RunResult result = base::run_child(command_in(folder_, command), {.input = input});
  if (!result.succeeded()) {
    throw GitFailed(fmt::format("git failed: {:.500}", base::join_lines(result.errors, " ")));
  }
  if (result.output.ends_with('\n')) result.output.pop_back();
  return std::move(result.output);
}

std::optional<std::string> Git::attempt(const Words& arguments) const {
  try {
    return (*this)(arguments);
  } catch (const GitFailed&) {
    return std::nullopt;
  }
}

Words Git::list(const Words& arguments) const {
  const std::string output = (*this)(arguments);
  Words entries;
  for (size_t at = 0; at < output.size(); at += entries.back().size() + 1) {
    entries.emplace_back(output.c_str() + at);
  }
  return entries;
}

Revision resolve_ref(const std::filesystem::path& folder, const std::string& ref) {
  Revision revision{.ref = ref};
  try {
    revision.root = Git(folder)({"rev-parse", "--show-toplevel"});
  } catch (const GitFailed& error) {
    throw std::invalid_argument(fmt::format("'{}' needs a git checkout; {}", ref, error.what()));
  }
  if (ref.starts_with('-')) {
    throw std::invalid_argument(fmt::format("a git ref cannot begin with a dash: '{:.100}'", ref));
  }
  // In two steps, because a suffix would become part of the pattern in ":/subject".
  const Git git(revision.root);
  const auto parse = [&](const std::string& text) {
    const auto id = git.attempt({"rev-parse", "--verify", "--quiet", text});
    if (id && !id->starts_with('^')) return *id;
    throw std::invalid_argument(fmt::format("'{:.100}' names no commit in {}",
                                            revision.is_working_tree() ? "HEAD" : ref,
                                            revision.root.string()));
  };
  revision.commit = parse(parse(revision.is_working_tree() ? "HEAD" : ref) + "^{commit}");
  return revision;
}

}  // namespace abba::tuner
