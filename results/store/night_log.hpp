#pragma once

// A night is a run whose cells point at ordinary tunes and comparisons. Those carry a tag in their
// settings, and the night's own rows are derived from them, so a task on another machine needs to
// record nothing else.

#include "results/store/run_log.hpp"

namespace abba::results {

enum class CellState { kPending, kComplete, kFailed };
NLOHMANN_JSON_SERIALIZE_ENUM(CellState, {{CellState::kPending, "pending"},
                                         {CellState::kComplete, "complete"},
                                         {CellState::kFailed, "failed"}})

enum class Against { kLastNight, kReference };
NLOHMANN_JSON_SERIALIZE_ENUM(Against, {{Against::kLastNight, "last-night"},
                                       {Against::kReference, "reference"}})

// "last night" or "the reference".
std::string words_for(Against against);

// Stands for a kind of GPU that is not known beforehand. On the CPU the kind is empty.
inline constexpr const char* kAnyGpu = "any";

enum class Executor { kLocal, kSlurm };
NLOHMANN_JSON_SERIALIZE_ENUM(Executor, {{Executor::kLocal, "local"}, {Executor::kSlurm, "slurm"}})

struct NightHead {
  std::string name;
  std::optional<Executor> executor;
  std::string commit, reference, reference_commit;

  ABBA_FIELDS(name, executor, commit, reference, reference_commit)
};

struct NightCell {
  int64_t id = 0, position = 0;  // The first position is 1.
  sdk::Cell cell;
  std::string gpu;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NightCell, id, position, cell, gpu)

// A cell's tune, or one of its comparisons.
struct NightStep {
  std::string night;  // Its uid.
  int64_t position = 0;
  std::optional<Against> against;

  Json tag() const;
  // The runs that attempted it: a complete one first, and then the newest.
  std::vector<RunRow> attempts(Database& database) const;
};

// A comparison that a cell should have.
struct PlannedComparison {
  Against against = Against::kLastNight;
  std::string missing;  // Why it cannot be made, if so.
  bool fails = false;   // That is a fault, such as a failed build.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedComparison, against, missing, fails)

struct PastTune {
  int64_t run = 0;
  std::string uid, commit;
  bool dirty = false;
  sdk::Plan plan;

  bool can_be_rebuilt() const { return !commit.empty() && !dirty; }
};

// What became of the search for the commit of a regression.
struct BisectedFinding {
  int64_t position = 0;
  Against against = Against::kLastNight;
  std::string from_commit, to_commit;
  std::optional<int64_t> comparison;
  std::string message;
};

class NightLog {
 public:
  NightLog(Database& database, int64_t run);

  const std::string& uid() const { return uid_; }
  void put_head(const NightHead& head);
  void add_cell(int64_t position, const sdk::Cell& cell, const std::string& gpu);
  std::vector<NightCell> unfinished_cells();
  int64_t count_cells();
  // Makes a cell for each of these kinds of GPU from each that is for any, unless one has begun.
  void give_cells_to(const std::vector<std::string>& gpus);
  // Makes the cell that of a command's first figure, and adds one for each of the others.
  void split_cell(const NightCell& cell, const std::vector<std::string>& figures);
  // The figures that the last night of this name measured, of a cell that is not split yet.
  std::vector<std::string> figures_of_last_night(const NightCell& cell);

  // The cell's tune on the last night of this name that has one, or on the last at `commit`.
  std::optional<PastTune> past_tune(const NightCell& cell, const std::string& commit = "");
  // The cell's tune on the last night that got a verdict, or needed none. A night that got none
  // cannot stand in for its base, or what it lost would never be found.
  std::optional<PastTune> last_judged_tune(const NightCell& cell);
  // last_baseline_of() the cell of the last night that tuned it; empty if none has.
  sdk::Plan last_baseline(const NightCell& cell);
  // What the same reference ran when it was last measured on this cell; empty if it never was.
  sdk::Plan reference_plan(const NightCell& cell);

  // Derives the cell's state, comparisons and findings from its runs. `why_unfinished` explains a
  // step that left no error. Returns whether every step that can run is complete.
  bool conclude(const NightCell& cell, const std::vector<PlannedComparison>& comparisons,
                const std::string& why_unfinished);
  // Replaces those that the night has.
  void put_bisected(const std::vector<BisectedFinding>& findings);
  // Fails every cell that is not complete.
  void give_up(const std::string& why);

 private:
  std::string link_comparison(const NightCell& cell, const PlannedComparison& planned,
                              const std::string& why_unfinished);

  Database& database_;
  int64_t run_;
  std::string uid_;
};

// Empty if the night did not get as far as recording it.
NightHead night_head(Database& database, int64_t run);
std::vector<std::string> uids_of_complete_nights(Database& database);

// The newest night of this name, unless it is complete.
std::optional<int64_t> unfinished_night(Database& database, const std::string& name);

// The choices of a finished tune.
sdk::Plan tuned_plan(Database& database, int64_t run);

}  // namespace abba::results
