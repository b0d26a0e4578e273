#include "tuner/jobs/engines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/jobs/command_figures.hpp"

namespace abba::tuner {
namespace {

using BatchAndContext = std::pair<int64_t, int64_t>;
using SourcesByCell = std::map<BatchAndContext, WorkerSource>;

// A command may give other figures at each batch and context, so each has its own first run.
class WorkerByCell final : public sdk::Worker {
 public:
  explicit WorkerByCell(std::shared_ptr<const SourcesByCell> sources)
      : sources_(std::move(sources)) {}

  sdk::Description describe(const sdk::Cell& cell) override {
    worker_ = sources_->at({cell.batch, cell.context}).start();
    return worker_->describe(cell);
  }
  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    return worker_->prepare(cell, plan);
  }
  sdk::Timing run(sdk::Handle handle) override { return worker_->run(handle); }
  sdk::Verification verify(sdk::Handle handle) override { return worker_->verify(handle); }
  void release(sdk::Handle handle) override { worker_->release(handle); }

 private:
  std::shared_ptr<const SourcesByCell> sources_;
  std::unique_ptr<sdk::Worker> worker_;
};

WorkerSource source_by_cell(SourcesByCell sources) {
  WorkerSource source = sources.begin()->second;
  source.start = [shared = std::make_shared<const SourcesByCell>(std::move(sources))] {
    return std::make_unique<WorkerByCell>(shared);
  };
  return source;
}

bool is_passed(const Space& space, const std::string& placeholder) {
  const auto names_it = [&](const Template& text) {
    return std::ranges::count(text.names(), placeholder) > 0;
  };
  return std::ranges::any_of(space.command.words, names_it) ||
         std::ranges::any_of(space.build.words, names_it) ||
         std::ranges::any_of(space.environment, [&](auto& item) { return names_it(item.second); });
}

// Otherwise one measurement would be reported as those of several cells.
void require_it_reaches(const Space& space, const sdk::Cell& cell) {
  const sdk::Cell usual;
  if (!cell.model.empty() || cell.phase != usual.phase || cell.sampling != usual.sampling) {
    throw std::invalid_argument(
        "a command takes no model, phase or sampling; of a matrix, only batch and context reach "
        "it");
  }
  for (const auto& [name, is_set] : {std::pair("batch", cell.batch != usual.batch),
                                     {"context", cell.context != usual.context}}) {
    if (!is_set || is_passed(space, name)) continue;
    throw std::invalid_argument(
        fmt::format("a {0} is given, but the command has no {{{0}}}", name));
  }
}

// As in "batch 8".
std::string what_sets_apart(const sdk::Cell& cell, const std::vector<sdk::Cell>& matrix) {
  std::string words;
  for (const auto& [name, axis] :
       {std::pair("batch", &sdk::Cell::batch), {"context", &sdk::Cell::context}}) {
    if (std::ranges::count(matrix, cell.*axis, axis) == std::ssize(matrix)) continue;
    words += fmt::format("{}{} {}", words.empty() ? "" : ", ", name, cell.*axis);
  }
  return words;
}

void compare_plain_commands(Host& host, const Engine& a, const Engine& b,
                            const CommandOptions& options, const Words& figures,
                            CompareRequest& request) {
  SourcesByCell of_a, of_b;
  std::vector<sdk::Cell> cells;
  const std::vector<sdk::Cell> asked =
      request.cells.empty() ? std::vector{request.cell} : request.cells;
  for (const sdk::Cell& cell : asked) {
    const auto [first, second, shared_runs] = start_commands(host, a, b, cell, options);
    compare_commands(first, second, figures, *shared_runs, request);
    for (const sdk::Cell& of_figure : request.cells) {
      cells.push_back(of_figure);
      if (asked.size() > 1) cells.back().extra["at"] = what_sets_apart(cell, asked);
    }
    of_a[{cell.batch, cell.context}] = first.source;
    of_b[{cell.batch, cell.context}] = second.source;
    if (&cell == &asked.front() && first.format == Source::Kind::kWallTime) {
      request.notes.emplace_back("the figure is the command's wall time");
    }
  }
  request.cells = std::move(cells);
  request.worker_a = source_by_cell(std::move(of_a));
  request.worker_b = source_by_cell(std::move(of_b));
}

}  // namespace

WorkerSource worker_source(const Engine& engine, const CommandOptions& options) {
  WorkerSource source{engine.name,
                      [command = engine.command, options] {
                        return start_process_worker(command, options.timeouts, options.on_log_line);
                      },
                      options.device_hint};
  source.environment = engine.environment;
  source.own_process = true;
  return source;
}

CommandWorkers command_source(Host& host, const Engine& engine, const sdk::Cell& cell,
                              CommandOptions options) try {
  const Space space = space_of(engine.plain);
  require_it_reaches(space, cell);
  options.launcher = engine.command;
  for (const auto& [key, value] : engine.environment) {
    if (key == "commit") options.commit = value;
    if (key == "dirty" && value == "true") options.fresh = true;
  }
  CommandWorkers workers = command_workers(host, space, cell, options);
  workers.source.name = engine.name;
  workers.source.environment = engine.environment;
  return workers;
} catch (const Fault& fault) {
  throw Fault(fault.objection().status, fmt::format("{}: {}", engine.name, fault.what()),
              fault.refusal());
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(fmt::format("{}: {}", engine.name, error.what()));
}

CommandPair start_commands(Host& host, const Engine& a, const Engine& b, const sdk::Cell& cell,
                           CommandOptions options) {
  options.shared_runs = std::make_shared<SharedRuns>();
  CommandWorkers first = command_source(host, a, cell, options);
  for (const CommandCell& one : first.cells) {
    if (one.figure.seconds) options.units[one.name()] = one.figure.unit;
  }
  options.side = results::Side::kB;
  options.needs_its_default = !first.default_failed;
  return {std::move(first), command_source(host, b, cell, options), options.shared_runs};
}

void compare_engines(Host& host, const Engine& a, const Engine& b, const CommandOptions& options,
                     const Words& figures, CompareRequest& request) {
  if (a.is_worker() != b.is_worker()) {
    throw std::invalid_argument(
        fmt::format("{} has a worker and {} a command; --config gives both one abba.json",
                    (a.is_worker() ? a : b).name, (a.is_worker() ? b : a).name));
  }
  if (!a.is_worker()) return compare_plain_commands(host, a, b, options, figures, request);
  if (!figures.empty()) throw std::invalid_argument("only a command has figures to pick from");
  request.worker_a = worker_source(a, options);
  request.worker_b = worker_source(b, options);
}

void compare_refs(Host& host, const BuiltRef& a, const BuiltRef& b, const CommandOptions& options,
                  const Words& figures, CompareRequest& request) {
  for (const auto& [side, plan] : {std::pair(&a, &request.plan_a), {&b, &request.plan_b}}) {
    request.notes.insert(request.notes.end(), side->notes.begin(), side->notes.end());
    const std::string what = !plan->empty()        ? "the plan " + *plan
                             : side->table.empty() ? "its default plan"
                                                   : "its table " + side->table;
    if (side->engine.plain.command.empty()) {
      request.notes.push_back(fmt::format("{} runs {}", side->engine.name, what));
    }
    if (plan->empty()) *plan = side->plan;
  }
  if (a.engine.plain.command != b.engine.plain.command && !a.engine.plain.command.empty() &&
      !b.engine.plain.command.empty()) {
    request.notes.push_back(fmt::format("the sides' commands differ: A runs '{}', and B '{}'",
                                        a.engine.plain.command, b.engine.plain.command));
  }
  request.named_by_worker = true;
  for (sdk::Cell& cell : request.cells) cell = with_absolute_model(cell);
  compare_engines(host, a.engine, b.engine, options, figures, request);
}

}  // namespace abba::tuner
