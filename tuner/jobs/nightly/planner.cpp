#include "tuner/jobs/nightly/planner.hpp"

#include <fmt/format.h>

namespace abba::tuner {

using results::Against;

BuildOptions build_options_for(const NightFile& file, const std::filesystem::path& database) {
  return {.repository = file.repository,
          .cache = file.cache,
          .database = database,
          // A worker is shown only its own GPU. It is never told "auto", which may mean the CPU.
          .device = file.devices.cpu ? "cpu" : "cuda:0",
          .timeouts = {file.rules.timeout, file.rules.setup_timeout}};
}

Planner::Planner(Host& host, const NightFile& file, std::string built_in_worker,
                 const std::filesystem::path& database)
    : host_(host),
      file_(file),
      built_in_worker_(std::move(built_in_worker)),
      options_(build_options_for(file, database)),
      tonight_(engine_of(file.tonight)) {}

Engine Planner::engine_of(const Origin& origin) {
  if (!origin.ref.empty()) return build(origin.ref);
  if (origin.worker.empty()) {
    Words command{built_in_worker_, "--device", options_.device};
    for (const std::string& kernel : file_.kernels) command.push_back("--kernel=" + kernel);
    return {"abba-decode", command};
  }
  return {origin.worker, command_in(file_.folder, {"ABBA_DEVICE=" + options_.device, "/bin/sh",
                                                   "-c", origin.worker})};
}

Engine Planner::build(const std::string& ref) {
  const Revision wanted = resolve_ref(file_.repository, ref);
  auto found = std::ranges::find_if(built_, [&](const BuiltRef& built) {
    return built.revision.commit == wanted.commit && !built.revision.is_working_tree() &&
           !wanted.is_working_tree();
  });
  if (found == built_.end()) found = built_.insert(found, build_refs(host_, {ref}, options_).at(0));
  Engine engine = found->engine;
  engine.name = wanted.name();
  return engine;
}

Rival Planner::rival_from(Against against, const Origin& origin) {
  const auto [entry, is_new] = rivals_.try_emplace(origin.ref + '\n' + origin.worker);
  if (is_new) {
    try {
      entry->second.engine = engine_of(origin);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      entry->second.comparison = {.missing = error.what(), .fails = true};
    }
  }
  Rival rival = entry->second;
  rival.comparison.against = against;
  rival.named_plan = origin.plan;
  return rival;
}

Rival Planner::last_night(results::NightLog& log, const results::NightCell& cell) {
  const auto without = [](const char* why) { return Rival{{Against::kLastNight, why}}; };
  const std::optional<results::PastTune> last = log.past_tune(cell);
  if (!last) return without("no earlier night tuned this cell");
  if (file_.last_night) {
    Rival rival = rival_from(Against::kLastNight, *file_.last_night);
    rival.plan = last->plan;
    return rival;
  }
  if (file_.tonight.ref.empty()) {
    return without(R"(there is no way to start last night's worker; set "ref" or "last_night")");
  }
  const results::PastTune base = log.last_judged_tune(cell).value_or(*last);
  if (!base.can_be_rebuilt()) return without("last night's worker was not built from a commit");
  if (base.run != last->run) {
    host_.say(fmt::format("cell {}: last night got no verdict, so its base {:.12} stands in for it",
                          cell.position, base.commit));
  }
  Rival rival = rival_from(Against::kLastNight, Origin{base.commit});
  rival.plan = base.plan;
  return rival;
}

// The plan is pinned with the code. With each night's plan instead, the reference would be dragged
// along when the tuner leaves a variant that has slowed.
Rival Planner::reference(results::NightLog& log, const results::NightCell& cell,
                         const Origin& origin) {
  Rival rival = rival_from(Against::kReference, origin);
  rival.plan = log.reference_plan(cell);
  const auto commit = rival.engine.environment.find("commit");
  if (rival.plan.empty() && commit != rival.engine.environment.end()) {
    if (const auto tune = log.past_tune(cell, commit->second)) rival.plan = tune->plan;
  }
  return rival;
}

Task Planner::task_for(results::NightLog& log, const results::NightCell& cell) {
  Task task{.night = log.uid(),
            .cell = cell,
            .model = path_or_name(file_.folder, cell.cell.model),
            .engine = tonight_,
            .rivals = {last_night(log, cell)},
            .rules = file_.rules,
            .last_baseline = log.last_baseline(cell)};
  if (file_.reference) task.rivals.push_back(reference(log, cell, *file_.reference));
  return task;
}

}  // namespace abba::tuner
