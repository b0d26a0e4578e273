#include "tuner/git/build_refs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <fstream>

#include "base/cache_folder.hpp"
#include "base/run_child.hpp"
#include "tuner/git/checkout.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTailLines = 40;

struct Recipe {
  Revision revision;
  std::optional<Project> project;
  std::string lender;  // Whose abba.json it is, unless its own.
};

Revision revision_named(const std::string& ref, const BuildOptions& options) try {
  return resolve_ref(options.repository, ref);
} catch (const std::invalid_argument&) {
  if (std::error_code error; !fs::is_regular_file(ref, error)) throw;
  throw std::invalid_argument(fmt::format(
      "'{:.100}' is a file, not a git ref. Stored results get no verdict, as drift may explain a "
      "gap: record them with `abba import`, or measure both sides with --command-a and --command-b",
      ref));
}

std::vector<Recipe> recipes_for(const Words& refs, const BuildOptions& options) {
  std::vector<Recipe> recipes;
  for (const std::string& ref : refs) {
    const Revision revision = revision_named(ref, options);
    recipes.push_back({revision, options.project ? options.project : project_at(revision)});
  }
  for (Recipe& recipe : recipes) {
    if (recipe.project) continue;
    const auto other = std::ranges::find_if(
        recipes, [](const Recipe& one) { return one.project && one.lender.empty(); });
    const Revision lender = other != recipes.end()
                                ? other->revision
                                : resolve_ref(recipe.revision.root, options.lender);
    recipe.project = project_at(lender);
    recipe.lender = lender.name();
    if (recipe.project) continue;
    throw std::invalid_argument(fmt::format(
        R"(there is no abba.json in {}; write one such as {{"build": "make", "command": "./bench"}})",
        recipe.revision.root.string()));
  }
  return recipes;
}

Words shell_in(const Worktree& worktree, const std::string& script, const BuildOptions& options) {
  return command_in(worktree.tree(), {"ABBA_DEVICE=" + options.device, "/bin/sh", "-c", script});
}

// It runs even if no file has changed: only the build system knows whether the compiler has.
void run_build(Host& host, const std::string& name, const std::string& script,
               const Worktree& worktree, const BuildOptions& options) {
  std::ofstream log(worktree.log());
  std::deque<std::string> tail;
  const auto record = [&](const std::string& line) {
    log << line << std::endl;
    if (options.on_log_line) options.on_log_line(line);
    tail.push_back(fmt::format("{:.500}", line));
    if (tail.size() > kTailLines) tail.pop_front();
  };
  const base::RunResult build = base::run_child(
      shell_in(worktree, "exec 2>&1; " + script, options),
      {.timeout = options.timeouts.setup, .on_output_line = record, .on_error_line = record});
  worktree.keep();
  if (build.succeeded()) return;

  for (const std::string& line : tail) host.say("  " + line);
  const std::string ending =
      build.ending == base::RunResult::Ending::kExited
          ? base::describe_exit(build.exit_status)
          : fmt::format("took longer than the setup timeout of {:g} s", options.timeouts.setup);
  throw BuildFailed(fmt::format("{} failed to build: '{:.200}' {}; its log is {}", name, script,
                                ending, worktree.log().string()),
                    {tail.begin(), tail.end()});
}

// To a build system, products from the future are newer than any source that changes today. The
// time is the file system's, which on a network is not this host's.
bool is_dated_ahead(const Worktree& worktree) {
  const auto last_used = worktree.last_used();
  if (!last_used) return false;
  std::ofstream(worktree.log()) << '\n';
  return *last_used > fs::last_write_time(worktree.log());
}

Engine engine_in(const Worktree& worktree, const Project& project, const BuildOptions& options) {
  if (project.plain.empty()) return {.command = shell_in(worktree, project.worker, options)};
  Engine engine{.plain = project.plain};
  engine.plain.root = worktree.tree();
  engine.command = command_in(space_of(engine.plain).folder, {"ABBA_DEVICE=" + options.device});
  return engine;
}

BuiltRef build_one(Host& host, const Recipe& recipe, const BuildOptions& options) {
  const Revision& revision = recipe.revision;
  const Project& project = recipe.project.value();
  const std::string name = revision.name();
  const fs::path cache = options.cache.empty() ? base::cache_folder("worktrees") : options.cache;
  // Another build command gets another worktree, since a flag that it drops may live on in a cache.
  const auto worktree = std::make_shared<Worktree>(
      cache, fmt::format("{}\n{}\n{}\n", revision.root.string(),
                         options.worktree_label.empty() ? revision.ref : options.worktree_label,
                         project.build));
  if (options.fresh) worktree->empty();
  if (is_dated_ahead(*worktree)) {
    host.say(fmt::format("the last build of {} is dated in the future, so it starts over", name));
    worktree->empty();
  }
  host.say(fmt::format(
      "building {}{} in {}{}", name,
      revision.commit.starts_with(name) ? "" : fmt::format(" ({:.12})", revision.commit),
      worktree->tree().string(), worktree->last_used() ? ", on top of an earlier build" : ""));
  std::vector<fs::path> own_files{cache, options.database, options.receipt};
  std::erase(own_files, fs::path());
  const Checkout checkout = check_out(revision, *worktree, own_files);

  BuiltRef built{revision, worktree};
  const auto note = [&](const std::string& text) { host.say(built.notes.emplace_back(text)); };
  if (!recipe.lender.empty()) {
    note(fmt::format("{} has no abba.json, so it uses that of {}", name, recipe.lender));
  }
  if (!checkout.too_large.empty()) {
    note(fmt::format("untracked files over {} MiB were left out of {}: {}",
                     kMostUntrackedBytes >> 20, name, fmt::join(checkout.too_large, ", ")));
  }
  if (!project.build.empty()) run_build(host, name, project.build, *worktree, options);

  if (const fs::path table = worktree->tree() / project.table; fs::is_regular_file(table)) {
    built.plan = table;
    built.table = project.table;
  } else if (!project.table.empty()) {
    const std::string missing = fmt::format("{} has no table '{}'", name, project.table);
    if (recipe.lender.empty() && !options.project) {
      throw std::invalid_argument(missing + ", which its abba.json names; is it committed?");
    }
    note(missing);
  }
  built.engine = engine_in(*worktree, project, options);
  built.engine.name = name;
  built.engine.environment = {{"commit", revision.commit},
                              {"dirty", checkout.dirty ? "true" : "false"}};
  return built;
}

}  // namespace

std::vector<BuiltRef> build_refs(Host& host, const Words& refs, const BuildOptions& options) {
  std::vector<BuiltRef> built;
  for (const Recipe& recipe : recipes_for(refs, options)) {
    built.push_back(build_one(host, recipe, options));
  }
  return built;
}

std::string model_from(const fs::path& folder, const std::string& model) {
  for (const std::string& path : {model, model.substr(0, model.rfind(':'))}) {
    std::error_code error;
    if (!path.empty() && fs::exists(folder / path, error)) return folder / model;
  }
  return model;
}

sdk::Cell with_absolute_model(sdk::Cell cell) {
  cell.model = model_from(fs::current_path(), cell.model);
  return cell;
}

}  // namespace abba::tuner
