#pragma once

// abba.json, which says how to build and start a repository's engine (docs/comparing.md).

#include "tuner/git/git.hpp"

namespace abba::tuner {

struct Project {
  std::string build, worker;  // Shell commands, run in the root. There may be nothing to build.
  std::string table;          // The dispatch table that ships, from the root; empty if none does.
};

// Refusals are std::invalid_argument, and name the file, the line and the key.
Project read_project(const std::filesystem::path& file);
// Nothing if that revision has no abba.json.
std::optional<Project> project_at(const Revision& revision);

}  // namespace abba::tuner
