#pragma once

// abba.json, which says how to build a repository, and what to measure (docs/comparing.md).

#include "tuner/git/git.hpp"
#include "tuner/space/space.hpp"

namespace abba::tuner {

// What is measured in place of a worker: a shell command and how to read it, or the file of a
// space.
struct PlainCommand {
  std::string command, figure_from, better, bits_from;
  std::string space;  // From the root.
  std::string root;   // Of the worktree, once there is one.

  bool empty() const { return command.empty() && space.empty(); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlainCommand, command, figure_from, better, bits_from, space,
                                   root)

struct Project {
  std::string build, worker;  // Shell commands, run in the root. There may be nothing to build.
  std::string table;          // The dispatch table that ships, from the root; empty if none does.
  PlainCommand plain;
};

// Refusals are std::invalid_argument, and name the file, the line and the key.
Project read_project(const std::filesystem::path& file);
// Nothing if that revision has no abba.json.
std::optional<Project> project_at(const Revision& revision);

// A command is a space without parameters. Refusals are std::invalid_argument.
Space space_of(const PlainCommand& plain);

}  // namespace abba::tuner
