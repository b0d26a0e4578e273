#include "tuner/jobs/nightly/night.hpp"

#include <fmt/format.h>

#include "tuner/jobs/job.hpp"
#include "tuner/jobs/nightly/cards.hpp"
#include "tuner/jobs/nightly/culprits.hpp"
#include "tuner/jobs/nightly/figures.hpp"
#include "tuner/jobs/nightly/local.hpp"
#include "tuner/jobs/nightly/planner.hpp"
#include "tuner/jobs/nightly/slurm.hpp"

namespace abba::tuner {
namespace {

class CellsFailed : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The GPUs of this machine, or why there are none.
struct Hardware {
  std::vector<Processor> processors;
  std::string failure;
};

Hardware hardware_for(const Host& host, const NightRequest& request) {
  if (request.executor == Executor::kSlurm) return {};
  try {
    const NightFile& file = request.file;
    std::vector<Processor> processors = find_processors(file.devices);
    if (file.tonight.name().empty() && !file.devices.cpu) leave_out_old_cards(host, processors);
    return {processors};
  } catch (const Interrupted&) {
    throw;
  } catch (const std::runtime_error& error) {
    return {{}, error.what()};
  }
}

// A plan is for one kind of GPU, so each kind gets every cell.
std::set<std::string> kinds_of_gpu(const NightFile& file, const Hardware& hardware) {
  std::set<std::string> kinds;
  for (const Processor& processor : hardware.processors) kinds.insert(processor.kind);
  if (kinds.empty()) kinds.insert(file.devices.cpu ? "" : results::kAnyGpu);
  return kinds;
}

void add_cells(results::NightLog& night, const NightFile& file, const Hardware& hardware) {
  int64_t position = 0;
  for (const std::string& kind : kinds_of_gpu(file, hardware)) {
    for (const sdk::Cell& cell : file.cells) night.add_cell(++position, cell, kind);
  }
}

// Refuses a bad ref before anything is recorded. A resumed night stays at the commit that it began
// with, though its branch may have moved.
results::NightHead describe_night(results::Database& database, NightRequest& request,
                                  std::optional<int64_t> resumed) {
  NightFile& file = request.file;
  const auto commit_of = [&](const Origin& origin) {
    return origin.ref.empty() ? "" : resolve_ref(file.repository, origin.ref).commit;
  };
  std::string commit = commit_of(file.tonight);
  if (resumed && !commit.empty() && file.tonight.ref != kWorkingTree) {
    const std::string begun = results::night_head(database, *resumed).commit;
    if (!begun.empty() && begun != commit) file.tonight.ref = commit = begun;
  }
  if (file.last_night) commit_of(*file.last_night);
  const Origin reference = file.reference.value_or(Origin());
  return {file.name, request.executor, commit, reference.name(), commit_of(reference)};
}

void run_cells(Host& host, results::Database& database, int64_t run, const NightRequest& request,
               Hardware& hardware, double end) {
  if (!hardware.failure.empty()) throw std::runtime_error(hardware.failure);
  results::NightLog night(database, run);
  Planner planner(host, request.file, request.built_in_worker, database.path());
  identify_cards(host, night, request.file, planner.tonight(), hardware.processors);
  split_cells_by_figure(host, night, request.file, planner.tonight(), hardware.processors);
  std::vector<Task> tasks;
  for (const results::NightCell& cell : night.unfinished_cells()) {
    tasks.push_back(planner.task_for(night, cell));
    tasks.back().cells_in_night = night.count_cells();
  }
  tasks = join_figures(std::move(tasks));
  if (request.executor == Executor::kSlurm) {
    run_on_slurm(host, database, night, tasks, request, end - host.now());
  } else {
    run_locally(host, database.path(), run, tasks, hardware.processors, end);
  }
}

NightOutcome outcome_of(results::RunReport report, const NightRequest& request) {
  GateOutcome outcome;
  if (!report.error.empty()) outcome = {Gate::kUndecided, report.error};
  const auto low = [](const results::FindingRow& row) {
    return row.speedup ? row.speedup->low : 0;
  };
  const auto why = [](const results::FindingRow& row) {
    return fmt::format("cell {}: {}", row.position, row.message);
  };
  // As in `compare`, what was not measured never passes.
  const auto is_accepted = [&](const results::FindingRow& row) {
    return request.undecided_passes && low(row) > 0 &&
           row.replicates >= request.file.rules.min_replicates;
  };
  const results::FindingRow* least_sure = nullptr;
  for (const results::FindingRow& finding :
       std::get<results::NightReport>(report.details).findings) {
    if (finding.fails) outcome.add({Gate::kFailed, why(finding)});
    if (finding.kind != results::FindingKind::kUndecided || is_accepted(finding)) continue;
    if (least_sure == nullptr || low(finding) < low(*least_sure)) least_sure = &finding;
  }
  if (least_sure != nullptr) outcome.add({Gate::kUndecided, why(*least_sure)});
  return {outcome, std::move(report)};
}

}  // namespace

NightOutcome run_night(Host& host, results::Database& database, NightRequest request) {
  const double started = host.now();
  const NightFile& file = request.file;
  if (request.executor == Executor::kSlurm && !file.devices.gpus.empty()) {
    throw std::invalid_argument(R"(Slurm picks the GPUs, so the devices must be "gpus" or "cpu")");
  }
  const auto resumed =
      request.resume ? results::unfinished_night(database, file.name) : std::nullopt;
  const results::NightHead head = describe_night(database, request, resumed);
  Hardware hardware = hardware_for(host, request);

  std::optional<results::RunLog> opened;
  database.transaction([&] {
    results::RunLog& log =
        resumed ? opened.emplace(database, *resumed)
                : opened.emplace(database, results::RunKind::kNightly, file.as_typed);
    results::NightLog night(database, log.id());
    night.put_head(head);
    if (!resumed) add_cells(night, file, hardware);
  });
  results::RunLog& log = opened.value();
  results::NightLog night(database, log.id());
  const size_t cells_to_do = night.unfinished_cells().size();
  host.say(fmt::format("run {}: {} the night '{}', with {} cell{} to do", log.id(),
                       resumed ? "resuming" : "starting", file.name, cells_to_do,
                       cells_to_do == 1 ? "" : "s"));
  // Under Slurm, each task bisects for itself.
  const bool bisects_here = file.bisect && request.executor == Executor::kLocal;
  try {
    record_run(host, log, started, [&] {
      const ProgressPart whole(host, 0, 1, file.budget);
      try {
        run_cells(host, database, log.id(), request, hardware,
                  started + file.budget * (bisects_here ? kShareBeforeBisecting : 1));
      } catch (const Interrupted&) {
        throw;
      } catch (const std::exception& error) {
        night.give_up(error.what());
        throw CellsFailed(error.what());
      }
      if (file.bisect) {
        name_culprits(host, database, log.id(), file, hardware.processors, started + file.budget);
      }
      const size_t failed = night.unfinished_cells().size();
      if (failed > 0) throw CellsFailed(fmt::format("{} of the cells failed", failed));
    });
  } catch (const CellsFailed&) {
    // The run says why.
  }
  return outcome_of(results::read_run(database, log.id()), request);
}

}  // namespace abba::tuner
