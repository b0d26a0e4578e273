#include "cli/print/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/print/run.hpp"

namespace abba::cli {
namespace {

using results::cell_in_words;
using results::ComparedCellRow;
using results::CompareReport;
using results::SiteState;

// Where a command's own figure stands in for the time, it is shown as the command printed it.
std::string cost_of(std::optional<double> seconds, const sdk::Environment& environment) {
  const auto figure = results::stated_figure(seconds, environment);
  return figure ? figure_text(figure) : duration(seconds);
}

template <class Values, class Format>
std::string listed(const Values& values, const Format& format) {
  std::string list;
  for (const auto& value : values) list += (list.empty() ? "" : ", ") + format(value);
  return text(list);
}

Row columns_of(const SiteState& state) {
  const auto count = [](int64_t value) { return text(value); };
  const auto share = [](double value) { return percent(value); };
  return {text(state.variant), duration(state.seconds), listed(state.registers, count),
          listed(state.theoretical_occupancy, share), listed(state.achieved_occupancy, share)};
}

Row side_row(const char* side, const std::string& name, std::optional<double> seconds,
             const sdk::Environment& environment) {
  return {side, text(name), commit_in_words(environment), cost_of(seconds, environment)};
}

void print_one(const ComparedCellRow& compared) {
  print_table({{"side", "what", "commit", "a run"},
               side_row("A", compared.a, compared.seconds_a, compared.environment_a),
               side_row("B", compared.b, compared.seconds_b, compared.environment_b)});
  print_line();
  const auto [a, b] = side_labels(compared);
  const bool labelled = a != compared.a;
  print_line(fmt::format("{}: {}, speedup {} (99% interval, threshold {})",
                         labelled ? fmt::format("B ({}) against A ({})", b, a) : "B against A",
                         text(compared.verdict), speedup(compared.speedup),
                         percent(compared.threshold, 2)));
  if (compared.totals)
    print_line(totals_in_words(*compared.totals, compared.environment_a, "A", "B"));
  const std::string tokens =
      compared.same_tokens ? fmt::format(" Same tokens: {}.", yes_or_no(compared.same_tokens)) : "";
  print_line(compared.bit_exact
                 ? fmt::format("Same bits: {}.{}", yes_or_no(compared.bit_exact), tokens)
                 : "Bits were not checked.");
  print_line(fmt::format("{} replicates in {} of measuring.", compared.replicates,
                         duration(compared.measuring_seconds)));
}

void print_matrix(const CompareReport& report) {
  const std::vector<ComparedCellRow>& cells = report.cells;
  const auto [a, b] = side_labels(cells[0]);
  print_line(fmt::format("B ({}) against A ({}), with 99% intervals and a threshold of {}", text(b),
                         text(a), percent(cells[0].threshold, 2)));
  std::vector<Row> rows = speed_rows(report);
  rows[0].insert(rows[0].end(), {"same bits", "same tokens"});
  for (size_t i = 0; i < cells.size(); ++i) {
    rows[i + 1].insert(rows[i + 1].end(),
                       {yes_or_no(cells[i].bit_exact), yes_or_no(cells[i].same_tokens)});
  }
  print_table(rows);
  const auto commit_of = [&](const sdk::Environment& environment) {
    return environment.contains("commit") ? "commit " + commit_in_words(environment)
                                          : "no known commit";
  };
  if (cells[0].environment_a.contains("commit") || cells[0].environment_b.contains("commit")) {
    print_line(fmt::format("A is of {}, and B of {}.", commit_of(cells[0].environment_a),
                           commit_of(cells[0].environment_b)));
  }
}

}  // namespace

std::pair<std::string, std::string> side_labels(const ComparedCellRow& compared) {
  if (!compared.environment_a.contains("figure_from")) return {compared.a, compared.b};
  return labels_of(compared.a, compared.b);
}

std::string totals_in_words(const results::RunTotals& totals, const sdk::Environment& environment,
                            std::string_view a, std::string_view b) {
  return fmt::format(
      "In total time, over {} runs of each: {:.4f}. Tails (99th percentile): {} {}, {} {}.",
      totals.runs, totals.speedup, a, cost_of(totals.p99_seconds_a, environment), b,
      cost_of(totals.p99_seconds_b, environment));
}

std::vector<Row> speed_rows(const CompareReport& report) {
  std::vector<Row> rows{
      {"cell", "verdict", "speedup", "in total", "A", "B", "tail of A", "tail of B", "replicates"}};
  for (const ComparedCellRow& compared : report.cells) {
    const auto& totals = compared.totals;
    rows.push_back({cell_in_words(compared.cell), text(compared.verdict), speedup(compared.speedup),
                    totals ? fmt::format("{:.4f}", totals->speedup) : "-",
                    cost_of(compared.seconds_a, compared.environment_a),
                    cost_of(compared.seconds_b, compared.environment_b),
                    totals ? cost_of(totals->p99_seconds_a, compared.environment_a) : "-",
                    totals ? cost_of(totals->p99_seconds_b, compared.environment_b) : "-",
                    text(compared.replicates)});
  }
  return rows;
}

std::vector<Row> site_rows(const ComparedCellRow& compared) {
  std::vector<Row> rows{{"site", "changed", "variant", "time in a step", "speedup", "registers",
                         "occupancy", "achieved"}};
  for (const results::SiteChange& site : compared.sites) {
    const Row a = columns_of(site.a), b = columns_of(site.b);
    const auto both = [&](size_t i) { return a[i] == b[i] ? a[i] : a[i] + " -> " + b[i]; };
    rows.push_back({site.site, listed(site.changed, results::name_of<results::Change>), both(0),
                    both(1), speedup(site.speedup), both(2), both(3), both(4)});
  }
  return rows;
}

std::vector<std::string> notes_in(const CompareReport& report, bool not_run) {
  std::vector<std::string> lines;
  for (const ComparedCellRow& compared : report.cells) {
    for (const results::Note& note : compared.notes) {
      if ((note.kind == results::NoteKind::kNotRun) != not_run) continue;
      const bool everywhere = std::ranges::all_of(report.cells, [&](const ComparedCellRow& other) {
        return std::ranges::find(other.notes, note) != other.notes.end();
      });
      if (!everywhere) {
        lines.push_back(fmt::format("{} ({})", note.text, cell_in_words(compared.cell)));
      } else if (&compared == &report.cells.front()) {
        lines.push_back(note.text);
      }
    }
  }
  if (!not_run) return lines;
  for (const results::SkippedCell& skipped : report.not_run) {
    lines.push_back(fmt::format("{}: {}", cell_in_words(skipped.cell), text(skipped.why)));
  }
  return lines;
}

void print_details(const CompareReport& report, const results::RunReport&) {
  const bool matrix = report.cells.size() > 1;
  if (report.cells.size() == 1) print_one(report.cells[0]);
  if (matrix) print_matrix(report);
  print_line();
  for (const ComparedCellRow& compared : report.cells) {
    print_section("Sites that changed" + (matrix ? ": " + cell_in_words(compared.cell) : ""),
                  site_rows(compared));
  }
  for (const std::string& note : notes_in(report, false)) print_line("Note: " + note);
  for (const std::string& note : notes_in(report, true)) print_line("Not run: " + note);
  if (!report.message.empty()) print_line("Not passed: " + report.message + ".");
}

}  // namespace abba::cli
