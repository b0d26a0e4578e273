#include "tuner/jobs/table_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "variants/table/json_table.hpp"

namespace abba::tuner {
namespace {

using results::BitsPolicy;
using sdk::Json;
using table::Entry;
using Kind = TableProblem::Kind;

struct TunedAt {
  CheckedCell cell;
  std::vector<const Entry*> entries;  // With the fallbacks of its device and model.
};

CheckedCell cell_of(const Entry& entry, const Json& row) {
  const table::Key& key = entry.key;
  Json evidence = row.value("evidence", Json());
  if (!evidence.is_object()) evidence = Json::object();
  Json cell = {{"model", key.model}};
  if (evidence["cell"].is_object()) cell.update(evidence["cell"]);
  cell.update({{"phase", key.phase},
               {"sampling", key.sampling},
               {"batch", entry.tuned_batch},
               {"context", entry.tuned_context}});
  CheckedCell checked{std::string(key.device), std::string(key.model), cell.get<sdk::Cell>(),
                      evidence["bits_policy"].get<BitsPolicy>()};
  if (evidence["baseline"] == sdk::kFormerDefault) checked.baseline = sdk::kFormerDefault;
  // The tune kept the bits of another baseline, which need not be the default's.
  if (checked.bits_policy == BitsPolicy::kKeep && evidence["baseline"] != checked.baseline) {
    checked.bits_policy = BitsPolicy::kIgnore;
  }
  if (evidence["checked"] == true && evidence["bits"].is_string()) {
    checked.tuned_bits = evidence["bits"].get<std::string>();
  }
  return checked;
}

std::vector<TunedAt> cells_of(const table::JsonTable& table) {
  std::vector<TunedAt> cells;
  for (const Entry& entry : table.entries()) {
    bool placed = false;
    for (auto& [known, entries] : cells) {
      const sdk::Cell& cell = known.cell;
      const bool here = cell.batch == entry.tuned_batch && cell.context == entry.tuned_context &&
                        cell.phase == entry.key.phase && cell.sampling == entry.key.sampling;
      if ((here || entry.is_fallback) && known.model == entry.key.model &&
          known.device == entry.key.device) {
        entries.push_back(&entry);
        placed = true;
      }
    }
    if (!placed && !entry.is_fallback) {
      cells.push_back({cell_of(entry, table.source_of(entry)), {&entry}});
    }
  }
  return cells;
}

std::optional<TableProblem> problem_of(const Entry& entry, const sdk::Description& description) {
  const table::Key& key = entry.key;
  const auto problem = [&](Kind kind, const std::string& what) {
    return TableProblem{kind, std::string(key.site), std::string(entry.variant),
                        fmt::format("{}{} at {} {}", entry.is_fallback ? "the fallback " : "",
                                    entry.variant, key.site, what)};
  };
  if (description.workload != key.model) {
    return problem(Kind::kGone, "is gone: the model is now " + description.workload);
  }
  const auto site = std::ranges::find(description.sites, key.site, &sdk::Site::name);
  if (site == description.sites.end()) return problem(Kind::kGone, "is gone, with its site");
  const auto variant = std::ranges::find(site->variants, entry.variant, &sdk::Variant::name);
  if (variant == site->variants.end()) return problem(Kind::kGone, "is gone");
  if (!entry.is_fallback &&
      (site->operation != key.operation || site->shape != key.shape || site->types != key.types)) {
    return problem(Kind::kChanged, fmt::format("has changed: the site is now {} {} {}",
                                               site->operation, site->shape, site->types));
  }
  if (entry.fingerprint.empty() || variant->fingerprint.empty()) {
    return problem(Kind::kNoFingerprint, "has no fingerprint, so it may have changed");
  }
  if (variant->fingerprint != entry.fingerprint) {
    return problem(Kind::kChanged, fmt::format("has changed: its fingerprint was {}, and is {}",
                                               entry.fingerprint, variant->fingerprint));
  }
  if (variant->numerics != entry.numerics) {
    return problem(Kind::kChanged, fmt::format("has changed: its class was '{}', and is '{}'",
                                               entry.numerics, variant->numerics));
  }
  return std::nullopt;
}

// A table that kept the bits of "default" before the default moved is in the former one's class.
void follow_the_default(TunedAt& tuned, const sdk::Description& description) {
  CheckedCell& cell = tuned.cell;
  Plan choices;
  for (const Entry* entry : tuned.entries) {
    if (!entry->is_fallback) choices.emplace(entry->key.site, entry->variant);
  }
  if (cell.bits_policy == BitsPolicy::kKeep && has_former_class(description, choices) == true) {
    cell.baseline = sdk::kFormerDefault;
  } else if (cell.baseline != "default" && !description.plans.contains(cell.baseline)) {
    cell.baseline = "default";
    cell.bits_policy = BitsPolicy::kIgnore;
  }
}

// A fallback need not be offered in every cell, so it is sound if any one has it unchanged.
class TableFindings {
 public:
  void examine(TunedAt& tuned, const sdk::Description& description) {
    tuned.cell.checked = true;
    follow_the_default(tuned, description);
    std::set<std::string_view> covered, blamed;
    for (const Entry* entry : tuned.entries) {
      const auto problem = problem_of(*entry, description);
      if (!entry->is_fallback) covered.insert(entry->key.site);
      if (!problem) {
        sound_.insert(entry);
      } else if (!entry->is_fallback) {
        tuned.cell.problems.push_back(*problem);
        blamed.insert(entry->key.site);
      } else if (!blamed.contains(entry->key.site)) {
        doubts_.emplace_back(&tuned.cell, entry, *problem);
      }
    }
    for (const sdk::Site& site : description.sites) {
      if (!covered.contains(site.name)) tuned.cell.fallbacks.push_back(site.name);
    }
  }

  void settle_fallbacks() const {
    for (const auto& [cell, entry, problem] : doubts_) {
      if (!sound_.contains(entry)) cell->problems.push_back(problem);
    }
  }

 private:
  std::set<const Entry*> sound_;
  std::vector<std::tuple<CheckedCell*, const Entry*, TableProblem>> doubts_;
};

GateOutcome measure_cell(Host& host, results::Database& database, CompareRequest request,
                         CheckedCell& cell) {
  request.cell = cell.cell;
  request.plan_a = cell.baseline;
  request.bits = cell.bits_policy;
  bool other_bits = false;
  request.review_bits = [&](const std::string& bits) -> std::optional<results::Objection> {
    const std::string tuned = cell.tuned_bits.value_or(bits);
    other_bits = bits != tuned;
    if (!other_bits) return std::nullopt;
    return results::Objection{
        results::Status::kChangesBits,
        fmt::format("the table gives the bits '{}', and its tune gave '{}'", bits, tuned)};
  };
  CompareOutcome outcome = compare(host, database, request);
  if (outcome.gate != Gate::kPassed && !other_bits) {
    outcome.why += fmt::format(" (A is the {} plan, and B the table)", cell.baseline);
  }
  const auto& compared = std::get<results::CompareReport>(outcome.report.details);
  cell.measured = {outcome.report.run, compared.verdict, compared.speedup, compared.bit_exact,
                   outcome.why};
  return {outcome.gate, outcome.why};
}

}  // namespace

TableCheck check_table(Host& host, const WorkerSource& source, const Json& table,
                       const std::string& model) {
  const table::JsonTable parsed(table);
  std::vector<TunedAt> cells = cells_of(parsed);
  if (cells.empty()) throw std::invalid_argument("the table has no entries");
  TableCheck check;
  TableFindings findings;
  std::string only_model;
  // Until the worker has named its device, a refusal may only mean that the cell is another's.
  std::map<std::string, std::exception_ptr> refusals;
  for (TunedAt& tuned : cells) {
    CheckedCell& cell = tuned.cell;
    const auto is_ours = [&] {
      return (check.device.empty() || check.device == cell.device) &&
             (only_model.empty() || only_model == cell.model);
    };
    if (!is_ours() || refusals.contains(cell.device)) continue;
    if (!model.empty()) cell.cell.model = model;
    try {
      const RestartableWorker worker(host, source, cell.cell);
      check.device = worker.description().environment.at("device");
      cell.command_takes = results::command_takes(worker.description().environment);
      if (!model.empty()) only_model = worker.description().workload;
      if (is_ours()) findings.examine(tuned, worker.description());
    } catch (const Fault&) {
      refusals[cell.device] = std::current_exception();
    }
  }
  if (check.device.empty()) std::rethrow_exception(refusals.begin()->second);
  if (refusals.contains(check.device)) std::rethrow_exception(refusals.at(check.device));
  findings.settle_fallbacks();
  for (TunedAt& tuned : cells) {
    const CheckedCell& cell = check.cells.emplace_back(std::move(tuned.cell));
    if (cell.problems.empty()) continue;
    check.add({Gate::kFailed, "the table is stale: " + cell.problems.front().message});
  }
  if (std::ranges::none_of(check.cells, &CheckedCell::checked)) {
    check.add({Gate::kUndecided,
               fmt::format("nothing was checked: the table has no entry for {}{}, so every site "
                           "falls back to its default here",
                           model.empty() ? "" : model + " on ", check.device)});
  }
  return check;
}

void measure_table(Host& host, results::Database& database, CompareRequest request,
                   TableCheck& check) {
  int64_t left = std::ranges::count(check.cells, true, &CheckedCell::checked);
  request.rules.requests_in_gate = left;
  const std::optional<double> budget = request.rules.budget;
  const double started = host.now();
  for (CheckedCell& cell : check.cells) {
    if (!cell.checked) continue;
    if (budget) {
      const double own_share = *budget / static_cast<double>(request.rules.requests_in_gate);
      const double unspent = *budget - (host.now() - started);
      request.rules.budget = std::max(own_share, unspent / static_cast<double>(left--));
    }
    check.add(measure_cell(host, database, request, cell));
  }
}

}  // namespace abba::tuner
