#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "results/dispatch/tuned_cell.hpp"

namespace abba::results {
namespace {

// Empty for the workers that name no commit.
std::string commit_of(Database& database, const std::string& start) {
  const std::vector<std::string> commits = tuned_commits(database, start);
  if (commits.empty()) {
    throw std::invalid_argument(fmt::format(
        "database '{}' has no complete tune{}", database.path(),
        start.empty() ? "; run `abba tune` first"
                      : fmt::format(" of a commit whose hash starts with '{}'", start)));
  }
  if (std::ranges::count(commits, commits[0]) != std::ssize(commits)) {
    throw std::invalid_argument(fmt::format("several commits start with '{}'", start));
  }
  return commits[0];
}

Evidence evidence_of(const TableTune& tune) {
  Evidence evidence = static_cast<const Evidence&>(tune);
  evidence.cell["model"] = tune.typed_model.empty() ? tune.model : tune.typed_model;
  return evidence;
}

std::map<std::string, TunedSite> sites_of(Database& database, int64_t cell) {
  std::map<std::string, TunedSite> sites;
  for (const ChosenSite& chosen : chosen_sites(database, cell)) sites[chosen.site] = {chosen};
  for (const SoundVariant& sound : sound_variants(database, cell)) {
    TunedSite& site = sites.at(sound.site);
    site.offers[sound.variant] = {sound.numerics, sound.fingerprint};
    if (sound.wins_class) site.class_winners[sound.numerics] = sound.variant;
  }
  return sites;
}

void warn_of_an_experiment(const TableTune& tune, std::vector<std::string>& warnings) {
  std::vector<std::string> doubts;
  if (tune.has_pins) doubts.emplace_back("had pins");
  if (tune.resets_sites) doubts.emplace_back("reset the sites outside --site");
  if (tune.has_rivals) {
    doubts.emplace_back("replaces tunes whose cells differ only in the worker's own keys");
  }
  if (tune.baseline != "default" && tune.baseline != sdk::kFormerDefault) {
    doubts.push_back("had the baseline " + tune.baseline);
  }
  const Speedup speedup = tune.speedup.value_or(Speedup());
  if ((speedup.bounded() ? speedup.high : speedup.estimate) < 1) {
    doubts.emplace_back("was slower than its baseline");
  }
  if (doubts.empty()) return;
  warnings.push_back(fmt::format("the table takes run {}, which {}; --run picks other tunes",
                                 tune.run, fmt::join(doubts, " and ")));
}

void warn_of_other_commits(Database& database, int64_t taken, std::vector<std::string>& warnings) {
  const int64_t tuned = count_tuned_cells(database);
  if (tuned == taken) return;
  warnings.push_back(fmt::format(
      "the table leaves out {} of {} cells, which were tuned only at other commits; tune them "
      "again, or name the tunes with --run",
      tuned - taken, tuned));
}

}  // namespace

std::vector<TunedCell> tuned_cells(Database& database, const DispatchRequest& request,
                                   std::vector<std::string>& warnings) {
  for (const int64_t run : request.runs) {
    if (!is_complete_tune(database, run)) {
      throw std::invalid_argument(fmt::format("run {} is not a complete tune", run));
    }
  }
  const std::string commit = request.runs.empty() ? commit_of(database, request.commit) : "";
  const bool clean_first = !request.commit.empty() && !request.allow_dirty;
  std::vector<TunedCell> cells;
  for (const TableTune& tune : newest_table_tunes(database, request.runs, commit, clean_first)) {
    if (tune.dirty == true && !request.allow_dirty) {
      throw std::invalid_argument(fmt::format(
          "run {} is dirty: it measured uncommitted changes. Commit and tune again, pick other "
          "tunes with --commit or --run, or pass --allow-dirty",
          tune.run));
    }
    warn_of_an_experiment(tune, warnings);
    cells.push_back({tune.device, tune.model, tune.phase, tune.sampling, tune.batch, tune.context,
                     tune.backend, evidence_of(tune), sites_of(database, tune.cell_id),
                     tune.environment});
  }
  if (request.runs.empty()) warn_of_other_commits(database, std::ssize(cells), warnings);
  return cells;
}

std::vector<int64_t> tunes_before(Database& database, const Json& table) {
  std::set<std::string> taken;
  for (const Json& entry : table.at("entries")) {
    taken.insert(text_or_empty(entry.at("evidence").at("run_uid")));
  }
  std::vector<int64_t> runs;
  for (const std::string& uid : taken) {
    if (const auto run = tune_before(database, uid)) runs.push_back(*run);
  }
  return runs;
}

}  // namespace abba::results
