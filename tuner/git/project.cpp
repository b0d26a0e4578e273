#include "tuner/git/project.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/config_file.hpp"

namespace abba::tuner {
namespace {

// Calls `refuse` with the key and the cause.
Space command_space(const PlainCommand& plain,
                    const std::function<void(const char*, const std::string&)>& refuse) {
  Space space{.name = "command", .folder = plain.root};
  space.command = {{Template::parse(plain.command)}, /*shell=*/true};
  for (const std::string& name : space.command.words[0].names()) {
    if (name == "batch" || name == "context") continue;
    refuse("command", fmt::format("has {{{0:.100}}}, but only {{batch}} and {{context}} are filled "
                                  "in; {{{{{0:.100}}}}} keeps the braces",
                                  name));
  }
  for (const char* axis : {"batch", "context"}) {
    if (std::ranges::count(space.command.words[0].names(), axis) > 0)
      space.takes.emplace_back(axis);
  }
  const auto read = [&](const char* key, const std::string& text, auto parse, auto& source) {
    try {
      if (!text.empty()) source = parse(text);
    } catch (const std::invalid_argument& error) {
      refuse(key, error.what());
    }
  };
  read("figure_from", plain.figure_from, parse_figure_source, space.figure_from);
  read("bits_from", plain.bits_from, parse_bits_source, space.bits_from);
  if (!plain.better.empty()) {
    space.better = plain.better == "higher" ? Better::kHigher : Better::kLower;
  }
  const std::string objection = objection_to(space.better, space.figure_from);
  if (!objection.empty()) refuse("better", objection);
  return space;
}

Project project_in(const base::ConfigValue& file) {
  file.allow_keys(
      {"build", "worker", "command", "figure_from", "better", "bits_from", "space", "table"});
  const auto text_at = [&](const char* key) { return file[key] ? file[key].text() : ""; };
  const char* measured = nullptr;
  for (const char* key : {"worker", "command", "space"}) {
    if (!file[key]) continue;
    if (measured != nullptr)
      file[key].refuse(fmt::format(R"(and "{}" exclude each other)", measured));
    measured = key;
  }
  if (measured == nullptr)
    file["worker"].refuse(R"(is missing; give it, a "command" or a "space")");
  for (const char* key : {"figure_from", "better", "bits_from"}) {
    if (file[key] && !file["command"]) file[key].refuse(R"(needs "command")");
  }
  if (file["table"] && file["command"]) {
    file["table"].refuse(R"(needs a "worker" or a "space", since a command has nothing to choose)");
  }
  if (text_at("space").starts_with('/')) file["space"].refuse("takes a path from the root");
  if (file["better"]) file["better"].choice({"higher", "lower"});

  Project project{text_at("build"),
                  text_at("worker"),
                  text_at("table"),
                  {text_at("command"), text_at("figure_from"), text_at("better"),
                   text_at("bits_from"), text_at("space")}};
  if (file["command"]) {
    command_space(project.plain,
                  [&](const char* key, const std::string& why) { file[key].refuse(why); });
  }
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

Space space_of(const PlainCommand& plain) {
  if (!plain.space.empty()) return read_space(std::filesystem::path(plain.root) / plain.space);
  return command_space(plain, [](const char* key, const std::string& why) {
    std::string option = key;  // A file's were checked as it was read.
    std::ranges::replace(option, '_', '-');
    throw std::invalid_argument(fmt::format("--{} {}", option, why));
  });
}

}  // namespace abba::tuner
