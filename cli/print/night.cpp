#include <fmt/format.h>

#include "cli/print/run.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

std::string name_of(const Json& row) {
  Json cell = row["cell"];
  const Json model = cell.value("model", row["workload"]);
  std::string name = model.is_null() ? "" : text(model) + (row["seeded"] == true ? "*, " : ", ");
  name += fmt::format("{}, batch {}, context {}, {}", text(cell["phase"]), text(cell["batch"]),
                      text(cell["context"]), text(cell["sampling"]));
  for (const char* key : {"model", "phase", "batch", "context", "sampling", "sampling_seed"}) {
    cell.erase(key);
  }
  for (const auto& [key, value] : cell.items()) name += fmt::format(", {} {}", key, text(value));
  return name;
}

std::string result_against(const Json& cell, const char* against) {
  for (const Json& comparison : cell["comparisons"]) {
    if (comparison["against"] != against || comparison["verdict"].is_null()) continue;
    return text(comparison["verdict"]) + ' ' + speedup(comparison["speedup"]);
  }
  return text(nullptr);
}

std::string commits_of(const Json& finding) {
  if (finding["from_commit"].is_null() || finding["to_commit"].is_null()) return text(nullptr);
  return fmt::format("{:.12}..{:.12}", text(finding["from_commit"]), text(finding["to_commit"]));
}

// A line for each cause, since one often holds for every cell.
void print_gaps(const Json& cells) {
  std::map<std::string, std::string> positions;
  for (const Json& cell : cells) {
    const auto add = [&](const std::string& cause) {
      std::string& list = positions[cause];
      list += (list.empty() ? "" : ", ") + text(cell["position"]);
    };
    if (!cell["error"].is_null()) add("Failed: " + text(cell["error"]));
    for (const Json& comparison : cell["comparisons"]) {
      if (comparison["missing"].is_null() || cell["plan"].is_null()) continue;
      add(fmt::format("Not measured against {}: {}", text(comparison["against"]),
                      text(comparison["missing"])));
    }
  }
  for (const auto& [cause, list] : positions) print_line(fmt::format("{} (cell {})", cause, list));
}

}  // namespace

void print_night(const Json& report) {
  const std::string commit =
      report["commit"].is_null() ? "" : fmt::format(" at commit {:.12}", text(report["commit"]));
  print_line(fmt::format("Night '{}'{}; the reference is {}", text(report["name"]), commit,
                         report["reference"].is_null() ? "not set" : text(report["reference"])));
  print_line();
  std::vector<Row> cells{{"cell", "what", "device", "state", "tune", "speedup", "tokens/s",
                          "against last night", "against the reference"}};
  bool seeded = false;
  for (const Json& cell : report["cells"]) {
    seeded = seeded || cell["seeded"] == true;
    cells.push_back({text(cell["position"]), name_of(cell), text(cell["device"]),
                     text(cell["state"]), text(cell["tune"]), speedup(cell["speedup"]),
                     number(cell["tokens_per_second"], 1), result_against(cell, "last-night"),
                     result_against(cell, "reference")});
  }
  print_table(cells);
  if (seeded) print_line("* Seeded random weights.");
  print_line();

  std::vector<Row> findings{{"cell", "kind", "fails", "commits", "run", "what"}};
  for (const Json& finding : report["findings"]) {
    findings.push_back({text(finding["position"]), text(finding["kind"]),
                        yes_or_no(finding["fails"]), commits_of(finding), text(finding["run"]),
                        text(finding["message"])});
  }
  print_section("Findings", findings);
  if (report["findings"].empty()) print_line("No findings.");
  print_gaps(report["cells"]);
}

}  // namespace abba::cli
