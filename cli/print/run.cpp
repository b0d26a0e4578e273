#include "cli/print/run.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "cli/print/text.hpp"
#include "results/exchange/harnesses.hpp"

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

// As in "NVIDIA H100, driver 580.65, commit 0123456789ab with changes".
std::string device_in_words(const sdk::Environment& environment) {
  std::string words = environment.at("device");
  if (environment.contains("driver")) words += ", driver " + environment.at("driver");
  if (environment.contains("commit")) words += ", commit " + commit_in_words(environment);
  return words;
}

void print_time_spent(const RunReport& report) {
  if (report.sampling.blocks == 0) return;
  // A command has no way to call a run spoiled.
  if (report.subject.cell && results::figure_of(*report.subject.cell)) {
    return print_line(fmt::format("It took {}.", duration(report.seconds)));
  }
  print_line(fmt::format("{} blocks, {} spoiled; {} in all, {} of it in the worker.",
                         report.sampling.blocks, report.sampling.spoiled_blocks,
                         duration(report.seconds), duration(report.worker_seconds)));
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

void print_details(const results::ImportReport& import, const RunReport& run) {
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
  std::vector<Row> rows{
      {"name", "time", by_time ? "tokens/s" : text(metric), "requests/s", "failure"}};
  const sdk::Environment environment = run.subject.environment.value_or(sdk::Environment());
  for (const results::FigureRow* figure : figures) {
    std::string value = kUnknown;
    if (const auto found = figure->metrics.find(metric); found != figure->metrics.end()) {
      value = by_time ? number(found->second, 1) : fmt::format("{:g}", found->second);
    }
    const auto requests = figure->metrics.find("requests_per_second");
    const bool counts_requests = requests != figure->metrics.end();
    // The time of a figure that its harness states as a rate is only abba's way to hold it.
    const bool is_rate = import.format != results::Import::Format::kGoogleBenchmark &&
                         results::rate_of({.metrics = figure->metrics});
    const std::string time = is_rate || !figure->seconds
                                 ? kUnknown
                                 : figure_text(results::stated_time(*figure->seconds, environment));
    rows.push_back({text(figure->name), time, value,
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

void print_missing_counters(const std::string& why, const RunReport& run) {
  if (value_in(run.subject.environment.value_or(sdk::Environment()), "backend") == "cpu") return;
  print_line("Achieved occupancy is missing: " + why);
  print_line();
}

Lines heading_of(const RunReport& report, size_t width) {
  Lines lines;
  const auto add = [&](const std::string& line) {
    std::ranges::move(wrapped(line, width), std::back_inserter(lines));
  };
  add(fmt::format("Run {}: {}, {}, started {}", report.run, report.kind, text(report.state),
                  report.started));
  const auto* compared = std::get_if<results::CompareReport>(&report.details);
  const bool matrix = compared != nullptr && compared->cells.size() > 1;
  const results::Subject& subject = report.subject;
  sdk::Environment environment = subject.environment.value_or(sdk::Environment());
  if (const std::optional<sdk::Cell>& cell = subject.cell; cell && !matrix) {
    add(results::figure_of(*cell)
            ? command_in_words(*cell, value_in(environment, "takes"))
            : fmt::format("{}{}: {}, batch {}, context {}, {}", text(cell->model),
                          subject.seeded == true ? " (seeded random weights)" : "", cell->phase,
                          cell->batch, cell->context, cell->sampling));
  }
  if (compared != nullptr) environment.erase("commit");  // Each side has its own.
  if (environment.contains("device")) add(device_in_words(environment));
  if (report.state == results::RunState::kFailed) add(text(report.error));
  add("");
  return lines;
}

void print_run(const RunReport& report, bool as_json, const View& view) {
  if (as_json) return print_json(json_of(report));
  const auto* tune = std::get_if<results::TuneReport>(&report.details);
  if (tune != nullptr && !view.details) return print_tune(*tune, report, view);
  print_lines(heading_of(report, width_of(STDOUT_FILENO)));
  std::visit([&](const auto& details) { print_details(details, report); }, report.details);
  if (tune != nullptr) print_tune(*tune, report, view);
  print_time_spent(report);
}

void print_runs(const std::vector<results::RunSummary>& runs, bool as_json) {
  if (as_json) return print_json({{"runs", json_of(runs)}});
  std::vector<Row> rows{{"run", "started", "kind", "state", "model", "batch", "context", "device",
                         "speedup", "verdict", "speed"}};
  for (const results::RunSummary& run : runs) {
    const auto axis = [&](const char* name, std::optional<int64_t> value) {
      return results::has_axis(run.command_takes, name) ? text(value) : kUnknown;
    };
    rows.push_back({text(run.id), run.started.substr(0, sizeof "YYYY-MM-DDThh:mm" - 1), run.kind,
                    text(run.state), text(run.model) + (run.seeded == true ? " (seeded)" : ""),
                    axis("batch", run.batch), axis("context", run.context), text(run.device),
                    speedup(run.speedup), text(run.verdict),
                    speed_text(run.figure, run.tokens_per_second)});
  }
  print_table(rows);
}

}  // namespace abba::cli
