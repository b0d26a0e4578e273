#include "cli/print/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "results/reports/comparison_report.hpp"

namespace abba::cli {
namespace {

// Where a command's own figure stands in for the time, it is shown as the command printed it.
std::string cost_of(const Json& compared, const std::string& side) {
  const Json& seconds = compared["seconds_" + side];
  const std::string better = compared["environment_" + side].value("better", "");
  if (better.empty() || seconds.is_null()) return duration(seconds);
  const auto value = seconds.get<double>();
  return fmt::format("{:.6g}", better == "higher" ? 1 / value : value);
}

// "32, 40" or "32, 40 -> 32, 64".
template <class Format>
std::string before_and_after(const Json& site, const std::string& key, const Format& format) {
  const auto words = [&](const Json& value) {
    if (!value.is_array()) return format(value);
    std::vector<std::string> parts;
    for (const Json& part : value) parts.push_back(format(part));
    return fmt::to_string(fmt::join(parts, ", "));
  };
  const std::string a = words(site[key + "_a"]), b = words(site[key + "_b"]);
  return a == b ? a : a + " -> " + b;
}

void print_one(const Json& compared) {
  const auto row = [&](const char* name, const std::string& side) {
    const Json& environment = compared["environment_" + side];
    std::string commit = environment.value("commit", "-").substr(0, 12);
    if (environment.value("dirty", "") == "true") commit += " with changes";
    return Row{name, text(compared[side]), commit, cost_of(compared, side)};
  };
  print_table({{"side", "what", "commit", "a run"}, row("A", "a"), row("B", "b")});
  print_line();
  print_line(fmt::format("B against A: {}, speedup {} (99% interval, threshold {})",
                         text(compared["verdict"]), speedup(compared["speedup"]),
                         percent(compared["threshold"], 2)));
  print_line(compared["bit_exact"].is_null()
                 ? "Bits were not checked."
                 : fmt::format("Same bits: {}. Same tokens: {}.", yes_or_no(compared["bit_exact"]),
                               yes_or_no(compared["same_tokens"])));
  print_line(fmt::format("{} replicates in {} of measuring.", text(compared["replicates"]),
                         duration(compared["measuring_seconds"])));
}

}  // namespace

std::string label_of(const Json& cell) {
  return cell.contains("figure") ? text(cell["figure"]) : results::cell_in_words(cell);
}

std::vector<Row> speed_rows(const Json& report) {
  std::vector<Row> rows{{"cell", "verdict", "speedup", "A", "B", "replicates"}};
  for (const Json& compared : report["cells"]) {
    rows.push_back({label_of(compared["cell"]), text(compared["verdict"]),
                    speedup(compared["speedup"]), cost_of(compared, "a"), cost_of(compared, "b"),
                    text(compared["replicates"])});
  }
  return rows;
}

std::vector<Row> site_rows(const Json& compared) {
  const auto share = [](const Json& value) { return percent(value); };
  std::vector<Row> rows{{"site", "changed", "variant", "time in a step", "speedup", "registers",
                         "occupancy", "achieved"}};
  for (const Json& site : compared["sites"]) {
    rows.push_back({text(site["site"]), fmt::to_string(fmt::join(site["changed"].get<Row>(), ", ")),
                    before_and_after(site, "variant", text),
                    before_and_after(site, "seconds", duration), speedup(site["speedup"]),
                    before_and_after(site, "registers", text),
                    before_and_after(site, "theoretical_occupancy", share),
                    before_and_after(site, "achieved_occupancy", share)});
  }
  return rows;
}

std::vector<std::string> notes_in(const Json& report, bool not_run) {
  const Json& cells = report["cells"];
  std::vector<std::string> lines;
  for (const Json& compared : cells) {
    for (const Json& note : compared["notes"]) {
      if ((note["kind"] == "not-run") != not_run) continue;
      const bool everywhere = std::ranges::all_of(cells, [&](const Json& other) {
        return std::find(other["notes"].begin(), other["notes"].end(), note) !=
               other["notes"].end();
      });
      if (!everywhere) {
        lines.push_back(fmt::format("{} ({})", text(note["text"]), label_of(compared["cell"])));
      } else if (&compared == &cells.front()) {
        lines.push_back(text(note["text"]));
      }
    }
  }
  for (const Json& skipped : report["not_run"]) {
    if (!not_run) break;
    lines.push_back(fmt::format("{}: {}", label_of(skipped["cell"]), text(skipped["why"])));
  }
  return lines;
}

void print_compare(const Json& report) {
  const Json& cells = report["cells"];
  if (cells.size() == 1) print_one(cells[0]);
  if (cells.size() > 1) {
    print_line(fmt::format("B ({}) against A ({}), with 99% intervals and a threshold of {}",
                           text(cells[0]["b"]), text(cells[0]["a"]),
                           percent(cells[0]["threshold"], 2)));
    std::vector<Row> rows = speed_rows(report);
    rows[0].insert(rows[0].end(), {"same bits", "same tokens"});
    for (size_t i = 0; i < cells.size(); ++i) {
      rows[i + 1].insert(rows[i + 1].end(),
                         {yes_or_no(cells[i]["bit_exact"]), yes_or_no(cells[i]["same_tokens"])});
    }
    print_table(rows);
  }
  print_line();
  for (const Json& compared : cells) {
    print_section(
        "Sites that changed" + (cells.size() > 1 ? ": " + label_of(compared["cell"]) : ""),
        site_rows(compared));
  }
  for (const std::string& note : notes_in(report, false)) print_line("Note: " + note);
  for (const std::string& note : notes_in(report, true)) print_line("Not run: " + note);
  if (!report["message"].is_null()) print_line("Not passed: " + text(report["message"]) + ".");
}

}  // namespace abba::cli
