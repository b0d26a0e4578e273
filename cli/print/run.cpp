#include "cli/print/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

using results::RunReport;

// A command has a batch or a context only if it takes one.
std::string command_in_words(const sdk::Cell& cell, const std::string& takes) {
  std::string words = text(cell.model);
  if (cell.extra.contains("weights")) words += ": " + results::figure_of(cell).value_or("");
  if (takes.find("batch") != takes.npos) words += fmt::format(", batch {}", cell.batch);
  if (takes.find("context") != takes.npos) words += fmt::format(", context {}", cell.context);
  return words;
}

void print_heading(const RunReport& report) {
  print_line(fmt::format("Run {}: {}, {}, started {}", report.run, report.kind, text(report.state),
                         report.started));
  const auto* compared = std::get_if<results::CompareReport>(&report.details);
  const bool matrix = compared != nullptr && compared->cells.size() > 1;
  const results::Subject& subject = report.subject;
  if (const std::optional<sdk::Cell>& cell = subject.cell; cell && !matrix) {
    print_line(results::figure_of(*cell)
                   ? command_in_words(
                         *cell, value_in(subject.environment.value_or(sdk::Environment()), "takes"))
                   : fmt::format("{}{}: {}, batch {}, context {}, {}", text(cell->model),
                                 subject.seeded == true ? " (seeded random weights)" : "",
                                 cell->phase, cell->batch, cell->context, cell->sampling));
  }
  if (const auto& environment = subject.environment;
      environment && environment->contains("device")) {
    std::string line = environment->at("device");
    for (const char* key : {"driver", "compiler", "commit", "dirty"}) {
      if (environment->contains(key)) line += fmt::format(", {} {}", key, environment->at(key));
    }
    print_line(line);
  }
  if (report.state == results::RunState::kFailed) print_line(text(report.error));
  print_line();
}

void print_details(const results::UnknownReport&, const RunReport&) {
  print_line("This abba does not know that kind of run.");
}

void print_details(const results::CalibrationReport& report, const RunReport&) {
  print_line(fmt::format("False verdicts: {} of {} A/A comparisons.", report.false_verdicts,
                         report.comparisons.size()));
  if (!report.resolutions) return;
  print_line(fmt::format("Noise: {} between runs, {} between replicates.",
                         percent(report.run_noise, 3), percent(report.replicate_noise, 3)));
  std::vector<Row> rows{{"to resolve", "replicates", "time"}};
  for (const results::Resolution& step : *report.resolutions) {
    rows.push_back({percent(step.change, 2), text(step.replicates), duration(step.seconds)});
  }
  print_table(rows);
}

void print_details(const results::VerifyReport& report, const RunReport&) {
  std::vector<Row> rows{{"operation", "variant", "result", "tolerance used", "cases", "failure"}};
  int passed = 0;
  for (const sdk::Check& check : report.checks) {
    passed += check.passed ? 1 : 0;
    rows.push_back({text(check.operation), text(check.variant), check.passed ? "passed" : "FAILED",
                    percent(check.tolerance_used, 1), text(check.cases), text(check.failure)});
  }
  print_table(rows);
  print_line();
  print_line(fmt::format("{} of {} checks passed.", passed, report.checks.size()));
}

void print_details(const results::BenchReport& report, const RunReport&) {
  std::vector<Row> rows{{"benchmark", "time", "iterations", "counters", "error"}};
  for (const results::Benchmark& benchmark : report.benchmarks) {
    std::string counters;
    for (const auto& [name, value] : benchmark.counters) {
      counters += fmt::format("{}={:.4g} ", name, value);
    }
    rows.push_back({benchmark.name, duration(benchmark.seconds), text(benchmark.iterations),
                    counters, text(benchmark.error)});
  }
  print_table(rows);
}

void print_details(const results::ImportReport& import, const RunReport&) {
  constexpr size_t kMostShown = 20;
  std::vector<const results::FigureRow*> figures;
  for (const results::FigureRow& figure : import.figures) figures.push_back(&figure);
  const bool cut = !import.parameters.empty() && figures.size() > kMostShown;
  if (cut) {
    std::ranges::stable_sort(figures, {}, [](const results::FigureRow* figure) {
      return figure->seconds.value_or(HUGE_VAL);
    });
    figures.resize(kMostShown);
  }
  const bool by_time = import.objective.empty();
  const std::string metric = by_time ? "tokens_per_second" : import.objective;
  std::vector<Row> rows{{"name", "time (unpaired)",
                         (by_time ? "tokens/s" : text(metric)) + " (unpaired)",
                         "requests/s (unpaired)", "failure"}};
  for (const results::FigureRow* figure : figures) {
    std::string value = kUnknown;
    if (const auto found = figure->metrics.find(metric); found != figure->metrics.end()) {
      value = by_time ? number(found->second, 1) : fmt::format("{:g}", found->second);
    }
    const auto requests = figure->metrics.find("requests_per_second");
    const bool counts_requests = requests != figure->metrics.end();
    // vLLM states such a figure only as a rate.
    const bool only_rate =
        import.format == results::Import::Format::kVllm && !figure->metrics.empty();
    rows.push_back({text(figure->name), only_rate ? kUnknown : duration(figure->seconds), value,
                    counts_requests ? fmt::format("{:.4g}", requests->second) : kUnknown,
                    text(figure->failure)});
  }
  const std::string part =
      cut ? fmt::format(", the {} {} of {}", figures[0]->seconds ? "fastest" : "first", kMostShown,
                        import.figures.size())
          : "";
  print_section(fmt::format("{}, from {} ({}){}:", text(import.model), import.file,
                            text(import.format), part),
                rows);
  print_line("Unpaired: another program measured these one by one, so drift may explain a gap.");
}

}  // namespace

void print_missing_counters(const std::string& why) {
  print_line("Achieved occupancy is missing: " + why);
  print_line();
}

void print_run(const RunReport& report, bool as_json) {
  if (as_json) return print_json(json_of(report));
  print_heading(report);
  std::visit([&](const auto& details) { print_details(details, report); }, report.details);
  if (report.sampling.blocks > 0) {
    print_line(fmt::format("{} blocks, {} spoiled; {} in all, {} of it in the worker.",
                           report.sampling.blocks, report.sampling.spoiled_blocks,
                           duration(report.seconds), duration(report.worker_seconds)));
  }
}

void print_runs(const std::vector<results::RunSummary>& runs, bool as_json) {
  if (as_json) return print_json({{"runs", json_of(runs)}});
  std::vector<Row> rows{{"run", "started", "kind", "state", "model", "batch", "context", "device",
                         "speedup", "verdict", "tokens/s"}};
  for (const results::RunSummary& run : runs) {
    const auto axis = [&](const char* name, std::optional<int64_t> value) {
      const std::string& takes = run.command_takes;
      return takes.empty() || takes.find(name) != takes.npos ? text(value) : kUnknown;
    };
    rows.push_back({text(run.id), run.started.substr(0, sizeof "YYYY-MM-DDThh:mm" - 1), run.kind,
                    text(run.state), text(run.model) + (run.seeded == true ? " (seeded)" : ""),
                    axis("batch", run.batch), axis("context", run.context), text(run.device),
                    speedup(run.speedup), text(run.verdict), number(run.tokens_per_second, 1)});
  }
  print_table(rows);
}

}  // namespace abba::cli
