#include "tuner/jobs/nightly/placement.hpp"

#include <algorithm>

#include "results/store/night_log.hpp"
#include "tuner/jobs/command_figures.hpp"

namespace abba::tuner {
namespace {

sdk::Plan known_part(const sdk::Plan& plan, const sdk::Description& description) {
  sdk::Plan known;
  for (const sdk::Site& site : description.sites) {
    const auto choice = plan.find(site.name);
    if (choice != plan.end() &&
        std::ranges::count(site.variants, choice->second, &sdk::Variant::name) > 0) {
      known.insert(*choice);
    }
  }
  return known;
}

// Takes the figure, if any, out of the cell.
Words take_figure(sdk::Cell& cell) {
  const std::optional<std::string> figure = results::figure_of(cell);
  if (!figure) return {};
  cell.extra.erase("figure");
  return {*figure};
}

}  // namespace

// Slurm may call each task's GPU 0, so a mere number must not make other tasks wait. There is a
// hint even so, since a comparison then expects its sides to compete for memory.
Placement::Placement(Processor processor, const NightRules& rules, const std::string& owner)
    : processor_(std::move(processor)),
      options_{.timeouts = {rules.timeout, rules.setup_timeout}},
      wanted_(rules.figures) {
  if (!processor_.is_gpu()) return;
  const bool by_uuid =
      processor_.visible.starts_with("GPU-") || processor_.visible.starts_with("MIG-");
  options_.device_hint = by_uuid ? processor_.visible : "the GPU of " + owner;
}

Engine Placement::placed(Engine engine) const {
  if (processor_.is_gpu()) {
    engine.command.insert(engine.command.begin(),
                          {"env", "CUDA_VISIBLE_DEVICES=" + processor_.visible});
  }
  return engine;
}

// A command cannot show that it uses the GPU. Named for the host, its history would be split among
// a cluster's nodes; a space keeps the name that its tables are for.
void Placement::check_device(WorkerSource& source, const Engine& engine) const {
  if (engine.is_worker()) {
    source.review = [processor = processor_](sdk::Description& description) {
      processor.require_use(description.environment);
    };
  } else if (engine.plain.space.empty() && processor_.is_gpu() &&
             processor_.kind != results::kAnyGpu) {
    source.review = [kind = processor_.kind](sdk::Description& description) {
      description.environment["device"] = kind;
    };
  }
}

std::pair<WorkerSource, Objective> Placement::source_of(Host& host, const Engine& engine,
                                                        const sdk::Cell& cell) {
  std::pair<WorkerSource, Objective> result{{}, {cell}};
  if (engine.is_worker()) {
    result.first = worker_source(placed(engine), options_);
    check_device(result.first, engine);
    return result;
  }
  sdk::Cell base = cell;
  const Words figure = take_figure(base);
  CommandOptions options = options_;
  options.for_tuning = true;
  options.figures = sharing_;
  if (!tuned_) tuned_ = command_source(host, placed(engine), base, options);
  const CommandWorkers& workers = tuned_.value();
  result.first = workers.source;
  check_device(result.first, engine);
  if (const Space space = space_of(engine.plain); figure.empty() && !space.weights.empty()) {
    result.second = objective_of(workers, base, space.weights, space.limits);
    result.second.cell.model = space.name;  // The source is named for its commit.
    return result;
  }
  const std::vector<CommandCell> cells = wanted_cells(figure, workers.cells);
  if (cells.size() != 1) {
    throw std::runtime_error(
        R"(the command's figures could not be listed where the night began; name its "figures")");
  }
  result.second.cell = cells[0].cell;
  return result;
}

void Placement::set_sides(Host& host, const Engine& a, const Engine& b, CompareRequest& request,
                          const std::string& plans) {
  const Words figure = b.is_worker() ? Words() : take_figure(request.cell);
  if (sharing_.size() < 2 || a.is_worker()) {
    compare_engines(host, placed(a), placed(b), options_, figure.empty() ? wanted_ : figure,
                    request);
  } else {
    const std::string key = base::to_text({a, b, plans});
    if (!compared_.contains(key)) {
      compared_[key] = start_commands(host, placed(a), placed(b), request.cell, options_);
    }
    const CommandPair& pair = compared_.at(key);
    for (const std::string& name : sharing_) pair.shared_runs->expect(name);
    compare_commands(pair.a, pair.b, figure, *pair.shared_runs, request);
  }
  check_device(request.worker_a, a);
  if (request.worker_b) check_device(*request.worker_b, b);
}

Words Placement::figures_of(Host& host, const Engine& engine, const sdk::Cell& cell) const {
  Words figures;
  for (const CommandCell& one : command_source(host, placed(engine), cell, options_).cells) {
    figures.push_back(one.name());
  }
  return figures;
}

void add_named_plan(WorkerSource& source, const std::string& name, const sdk::Plan& plan) {
  source.review = [name, plan, review = source.review](sdk::Description& description) {
    if (review) review(description);
    description.plans[name] = known_part(plan, description);
  };
}

}  // namespace abba::tuner
