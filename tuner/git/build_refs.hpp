#pragma once

// From git refs to engines, each built in a cached worktree of its own (docs/comparing.md).

#include "tuner/git/project.hpp"
#include "tuner/git/worktree_cache.hpp"
#include "tuner/workers/host.hpp"
#include "tuner/workers/process_worker.hpp"

namespace abba::tuner {

struct BuildOptions {
  std::filesystem::path repository = ".";               // Any folder of the user's checkout.
  std::filesystem::path cache;                          // Empty for the user's own.
  std::filesystem::path database, receipt;              // No part of a working tree.
  std::optional<Project> project;                       // In place of every ref's abba.json.
  std::string device = "auto";                          // The commands get it as $ABBA_DEVICE.
  Timeouts timeouts;                                    // A build gets `setup`.
  bool fresh = false;                                   // Keep nothing of an earlier build.
  std::function<void(const std::string&)> on_log_line;  // If set.
  std::string lender{kWorkingTree};  // Whose abba.json is borrowed as a last resort.
  std::string worktree_label;  // If set, refs reuse the worktrees of this label, not their own.
};

// A build that is ready to measure. It is plain data, so that it can go to another machine.
struct Engine {
  std::string name;
  Words command;                 // The worker, or what each run of `plain` is started through.
  sdk::Environment environment;  // What is known of its build.
  PlainCommand plain;

  bool is_worker() const { return plain.empty(); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Engine, name, command, environment, plain)

struct BuiltRef {
  Revision revision;
  std::shared_ptr<const Worktree> worktree;  // It stays reserved while any copy of this lives.
  Engine engine;
  std::string plan = "default";  // Or the path of the table that it ships.
  std::string table;             // That table as abba.json names it; empty without one.
  Words notes;                   // What a reader of the result should know.
};

class BuildFailed : public std::runtime_error {
 public:
  BuildFailed(const std::string& why, Words log_tail)
      : std::runtime_error(why), log_tail_(std::move(log_tail)) {}
  const Words& log_tail() const { return log_tail_; }

 private:
  Words log_tail_;
};

// A ref without an abba.json borrows that of another of `refs`, or else the lender's. Bad
// refs and files are refused before anything is built. The end of a failed build's log is said.
std::vector<BuiltRef> build_refs(Host& host, const Words& refs, const BuildOptions& options);

// `model`, from `folder` if it is a path there, with or without ":WEIGHTS" after it.
std::string model_from(const std::filesystem::path& folder, const std::string& model);

// Workers run in their worktrees, so a model that is a path here is given to them in full.
sdk::Cell with_absolute_model(sdk::Cell cell);

}  // namespace abba::tuner
