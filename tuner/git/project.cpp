#include "tuner/git/project.hpp"

#include "base/config_file.hpp"

namespace abba::tuner {
namespace {

Project project_in(const base::ConfigValue& file) {
  file.allow_keys({"build", "worker", "table"});
  Project project{.worker = file["worker"].text()};
  if (file["build"]) project.build = file["build"].text();
  if (file["table"]) project.table = file["table"].text();
  return project;
}

}  // namespace

Project read_project(const std::filesystem::path& file) {
  return project_in(base::read_config_file(file));
}

std::optional<Project> project_at(const Revision& revision) {
  if (revision.is_working_tree()) {
    const std::filesystem::path file = revision.root / "abba.json";
    return std::filesystem::exists(file) ? std::optional(read_project(file)) : std::nullopt;
  }
  const Git git(revision.root);
  if (git({"ls-tree", revision.commit, "abba.json"}).empty()) return std::nullopt;
  return project_in(base::parse_config(git({"cat-file", "blob", revision.commit + ":abba.json"}),
                                       revision.ref + ":abba.json"));
}

}  // namespace abba::tuner
