#include <fmt/format.h>

#include "cli/print/run.hpp"
#include "cli/print/text.hpp"
#include "results/store/records.hpp"

namespace abba::cli {
namespace {

void print_trials(const Json& trials) {
  std::vector<Row> rows{
      {"site", "variant", "speedup", "against", "bit-exact", "occupancy", "status", "why"}};
  Json site;
  for (const Json& trial : trials) {
    const bool chosen = trial["status"] == Json(results::Status::kChosen);
    const bool opens_site = std::exchange(site, trial["site"]) != trial["site"];
    std::string occupancy = percent(trial["achieved_occupancy"]);
    if (trial["achieved_occupancy"].is_null() && !trial["theoretical_occupancy"].is_null()) {
      occupancy = "at most " + percent(trial["theoretical_occupancy"]);
    }
    rows.push_back({opens_site ? text(site) : "", (chosen ? "* " : "  ") + text(trial["variant"]),
                    speedup(trial["speedup"]), text(trial["against"]),
                    yes_or_no(trial["bit_exact"]), occupancy, text(trial["status"]),
                    text(trial["reason"])});
  }
  print_section("Variants, by the speedup of the whole run with its 99% interval:", rows);
}

void print_class_winners(const Json& winners) {
  std::vector<Row> rows{{"site", "class", "variant", "would give", "against"}};
  for (const Json& winner : winners) {
    rows.push_back({text(winner["site"]), text(winner["numerics"]), text(winner["variant"]),
                    speedup(winner["speedup"]), text(winner["against"])});
  }
  print_section("The best of each other numerics class:", rows);
}

void print_questions(const Json& questions) {
  std::vector<Row> rows{{"question", "site", "A", "B", "speedup of B", "verdict", "occupancy A",
                         "occupancy B", "bit-exact", "note"}};
  for (const Json& question : questions) {
    rows.push_back({text(question["title"]), text(question["site"]), text(question["a"]),
                    text(question["b"]), speedup(question["speedup"]), text(question["verdict"]),
                    percent(question["achieved_occupancy_a"]),
                    percent(question["achieved_occupancy_b"]), yes_or_no(question["bit_exact"]),
                    text(question["message"])});
  }
  print_section("Standing questions:", rows);
}

void print_plan(const Json& report) {
  std::vector<Row> choices{{"site", "variant"}};
  for (const auto& [site, variant] : report["plan"].items())
    choices.push_back({site, text(variant)});
  print_section("The tuned plan:", choices);

  std::vector<Row> rows{{"against", "speedup", "bit-exact", "note"},
                        {text(report["baseline"]) + " (the baseline)", speedup(report["speedup"]),
                         yes_or_no(report["bit_exact"]), text(report["restored"])}};
  for (const Json& named : report["named_plans"]) {
    rows.push_back({text(named["a"]), speedup(named["speedup"]), yes_or_no(named["bit_exact"]),
                    text(named["message"])});
  }
  print_section("The plan on fresh samples:", rows);

  if (!report["tokens_per_second"].is_null()) print_line(throughput(report) + ".");
  if (report["bits_policy"] == Json(results::BitsPolicy::kIgnore)) {
    print_line("Unchecked: bits were ignored.");
  }
  if (report["ending"] != Json(results::Ending::kConverged)) {
    print_line(fmt::format("The search stopped early ({}), with {} variants untried.",
                           text(report["ending"]), text(report["untried"])));
  }
}

}  // namespace

void print_tune(const Json& report) {
  print_trials(report["trials"]);
  print_missing_counters(report["kernels"]);
  print_class_winners(report["class_winners"]);
  print_questions(report["questions"]);
  if (!report["plan"].is_null()) return print_plan(report);
  print_line(fmt::format("No plan yet. `abba tune --resume {}` continues a run that has stopped.",
                         text(report["run"])));
}

}  // namespace abba::cli
