#include "tuner/jobs/compare_one_cell.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tuner/jobs/site_changes.hpp"
#include "tuner/measure/longer_decode.hpp"
#include "tuner/measure/plan_checker.hpp"

namespace abba::tuner {
namespace {

using results::NoteKind;
using results::SiteChange;

constexpr int64_t kMostWithinABudget = 10'000;
// Profiling may go on for as long as timing took, or for this long.
constexpr double kSecondsOfProfiles = 10;
constexpr size_t kMostSitesNamed = 5;

std::string value_in(const sdk::Environment& environment, const char* key) {
  const auto found = environment.find(key);
  return found == environment.end() ? "" : found->second;
}

// Names the side in whatever `work` throws.
template <class Work>
auto on_side(char side, const Work& work) {
  const auto named = [&](const std::exception& error) {
    return fmt::format("could not measure {}: {}", side, error.what());
  };
  try {
    return work();
  } catch (const Fault& fault) {
    // A cell that fits A is no bad input.
    const bool outgrew_a = side == 'B' && fault.refusal() == sdk::FailureKind::kOutOfMemory;
    throw Fault(fault.objection().status, named(fault), outgrew_a ? std::nullopt : fault.refusal());
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(named(error));
  }
}

// As in "; changed: norm, gemv". Empty if no site is `wanted`.
template <class Wanted>
std::string naming(const char* lead, const std::vector<SiteChange>& changes, const Wanted& wanted) {
  std::vector<std::string> sites;
  for (const SiteChange& change : changes) {
    if (wanted(change)) sites.push_back(change.site);
  }
  if (sites.empty()) return "";
  const size_t others = sites.size() - std::min(sites.size(), kMostSitesNamed);
  sites.resize(sites.size() - others);
  return fmt::format("{}{}{}", lead, fmt::join(sites, ", "),
                     others == 0 ? "" : fmt::format(" and {} more", others));
}

std::string suspects_in(const std::vector<SiteChange>& changes) {
  return naming("; other code runs at ", changes, [](const SiteChange& change) {
    return change.changed.contains(results::Change::kVariant) ||
           change.changed.contains(results::Change::kCode);
  });
}

std::optional<Objection> objection_to(const Inspection& a, const Inspection& b, bool bits_changed,
                                      const results::ComparisonResult& result,
                                      const std::vector<SiteChange>& changes,
                                      const CompareRequest& request) {
  if (request.review_bits) {
    if (auto objection = request.review_bits(b.verification.bits)) return objection;
  }
  for (const auto& [side, inspection] : {std::pair('B', &b), {'A', &a}}) {
    if (const auto defect = defect_of(*inspection, request.bits)) {
      return Objection{defect->status, fmt::format("{} is wrong: {}", side, defect->why)};
    }
  }
  std::string bits;
  if (bits_changed) {
    if (request.bits == BitsPolicy::kKeep) {
      bits = "the bits changed";
    } else if (!b.verification.tolerance_used) {
      bits = "the bits changed, and no reference shows them within tolerance";
    }
  }
  if (result.verdict == Status::kSlower) {
    const std::string where = naming(" at ", changes, [](const SiteChange& change) {
      return change.changed.contains(results::Change::kTime) && change.seconds_lost() > 0;
    });
    return Objection{Status::kSlower,
                     fmt::format("B is slower{}{}{}", where, bits.empty() ? "" : ", and " + bits,
                                 where.empty() ? suspects_in(changes) : "")};
  }
  if (!bits.empty()) return Objection{Status::kChangesBits, bits + suspects_in(changes)};
  if (result.speedup.low >= 1 / (1 + request.rules.threshold)) return std::nullopt;
  return Objection{Status::kInconclusive,
                   "a regression could not be ruled out; a longer --budget may settle it"};
}

}  // namespace

ComparedCell::ComparedCell(Host& host, const CompareRequest& request, const sdk::Cell& cell)
    : request_(request),
      worker_a_(on_side('A', [&] { return RestartableWorker(host, request.worker_a, cell); })) {
  for (const std::string& text : request.notes) notes_.push_back({NoteKind::kSetup, text});
  if (request.worker_b) on_side('B', [&] { start_b(*request.worker_b); });
  plan_a_ = on_side('A', [&] { return runnable(worker_a_, request.plan_a, "A"); });
  plan_b_ = on_side('B', [&] { return runnable(worker_b(), request.plan_b, "B"); });
}

void ComparedCell::start_b(const WorkerSource& source) {
  const auto start = [&](const std::string& why_turns) {
    worker_a_.take_turns(why_turns);
    second_worker_.emplace(worker_a_.host(), source, worker_a_.cell(), &worker_a_);
    return second_worker_->description().workload == worker_a_.description().workload;
  };
  const bool agree = start(request_.take_turns ? "it was asked for" : "");
  // Left to itself, a worker on a GPU picks the model that suits the memory that is free.
  if (!agree && worker_a_.cell().model.empty() && !source.device_hint.empty() &&
      worker_a_.why_turns().empty() && !start("beside A, B chose another model")) {
    worker_a_.take_turns("");
  }
  note_mismatches();
}

void ComparedCell::note_mismatches() {
  const sdk::Description &a = worker_a_.description(), &b = worker_b().description();
  if (a.workload != b.workload) {
    const std::string models = fmt::format("A runs {}, and B {}", a.workload, b.workload);
    // Two engines may have two names for the model that both were asked for.
    if (worker_a_.cell().model.empty()) {
      throw Fault(Status::kFailed, models + "; name the model that both should run");
    }
    note(NoteKind::kMismatch, models);
  }
  for (const char* key : {"device", "threads", "compiler"}) {
    const std::string of_a = value_in(a.environment, key), of_b = value_in(b.environment, key);
    if (of_a == of_b || of_a.empty() || of_b.empty()) continue;
    note(NoteKind::kMismatch, fmt::format("{}: A has {}, and B {}", key, of_a, of_b));
  }
  for (const auto& [source, description] :
       {std::pair(&request_.worker_a, &a), {&request_.worker_b.value(), &b}}) {
    const std::string built = value_in(source->environment, "commit");
    const std::string claimed = value_in(description->environment, "commit");
    if (built.empty() || built.starts_with(claimed)) continue;
    note(NoteKind::kMismatch,
         fmt::format("{} is commit {:.12}, but its worker reports {:.12}; is it that build?",
                     source->name, built, claimed));
  }
}

// A stale table still chooses the variants, because that is what would ship.
Plan ComparedCell::runnable(RestartableWorker& worker, const std::string& name_or_file,
                            const char* side) {
  ResolvedPlan resolved = resolve_plan(name_or_file, worker.description(), worker.cell());
  if (!resolved.warning.empty()) {
    note(resolved.stale.empty() ? NoteKind::kFallback : NoteKind::kStaleTable,
         fmt::format("{}: {}", side, resolved.warning));
  }
  RestartableWorker::Instance(worker, resolved.plan).run();
  return std::move(resolved.plan);
}

void ComparedCell::note(NoteKind kind, const std::string& text) {
  worker_a_.host().say(text);
  notes_.push_back({kind, text});
}

void ComparedCell::judge(results::RunLog& log, const Deadline& deadline) {
  sdk::Cell cell = worker_a_.cell();
  results::CellLog cell_a(log, worker_a_.name(), cell, worker_a_.description());
  std::optional<results::CellLog> cell_b;
  if (second_worker_) cell_b.emplace(log, worker_b().name(), cell, worker_b().description());
  Target a{worker_a_, cell_a, request_.rules.patience};
  Target b{worker_b(), cell_b ? *cell_b : cell_a, request_.rules.patience};
  const bool by_plan =
      !request_.named_by_worker && (request_.plan_a != request_.plan_b || !second_worker_);
  cell.model = worker_a_.description().workload;
  worker_a_.host().say(
      fmt::format("run {}: comparing on {}", log.id(), results::cell_in_words(cell)));
  judge(cell, {a, plan_a_, by_plan ? request_.plan_a : worker_a_.name()},
        {b, plan_b_, by_plan ? request_.plan_b : worker_b().name()}, deadline);
}

ComparedCell::Exactness ComparedCell::exactness_of(const Arm& a, const Inspection& of_a,
                                                   const Arm& b, const Inspection& of_b) {
  Exactness same{same_hash(of_a.verification.bits, of_b.verification.bits),
                 same_hash(of_a.verification.token_hash, of_b.verification.token_hash)};
  const bool sound = !defect_of(of_a, request_.bits) && !defect_of(of_b, request_.bits);
  if (same.bits != true || !sound) return same;
  const LongerDecode longer = decode_longer(a, b);
  if (longer.fault_of_b) {
    throw std::runtime_error(fmt::format("could not measure B: it failed a decode of {} steps: {}",
                                         longer.steps, *longer.fault_of_b));
  }
  if (longer.why_not_run) {
    note(NoteKind::kNotRun, fmt::format("the bits were not compared over {} steps: {}",
                                        longer.steps, *longer.why_not_run));
  }
  if (longer.bits_differ) {
    same.bits = false;
    note(NoteKind::kMismatch,
         fmt::format("the bits agree in the workers' short verification, but not over {} steps",
                     longer.steps));
  }
  if (longer.tokens_differ) same.tokens = false;
  return same;
}

void ComparedCell::judge(const sdk::Cell& cell, const Arm& a, const Arm& b,
                         const Deadline& deadline) {
  results::RunLog& log = a.target.log.run();
  Host& host = worker_a_.host();
  const double started = host.now();
  const Inspection of_a = inspect(a.target, a.plan, request_.bits, /*required=*/false);
  const Inspection of_b =
      inspect(b.target, b.plan, request_.bits, /*required=*/!of_a.verification.bits.empty());
  Comparison comparison(a, b, {results::Purpose::kCompare, request_.rules.threshold});
  const auto conclude = [&](const std::optional<Objection>& objection) {
    verdict_ = {cell, objection, comparison.result().speedup.estimate};
    if (objection) log.set_fault(comparison.id(), *objection);
  };
  Exactness same;
  try {
    if (request_.bits != BitsPolicy::kIgnore) same = exactness_of(a, of_a, b, of_b);
    log.set_exactness(comparison.id(), same.bits, same.tokens);
    if (!of_a.fault && !of_b.fault) {
      comparison.extend();
      comparison.decide(request_.rules.budget ? kMostWithinABudget : kMostReplicates, deadline);
    }
    for (const auto& [side, fault] :
         {std::pair('A', of_a.fault), {'B', of_b.fault}, {'B', comparison.fault()}}) {
      if (!fault) continue;
      throw std::runtime_error(fmt::format("could not measure {}: {}", side, fault->why));
    }
  } catch (const std::exception& error) {
    // Its verdict so far must not read as a pass.
    conclude(comparison.fault().value_or(Objection{Status::kFailed, error.what()}));
    throw;
  }
  // Stored now as well, since profiling may be interrupted.
  const auto record_objection = [&](const std::vector<SiteChange>& changes) {
    conclude(objection_to(of_a, of_b, same.bits == false, comparison.result(), changes, request_));
  };
  record_objection({});

  SiteChanges sites({a, of_a.idle_sites}, {b, of_b.idle_sites}, request_.rules.threshold);
  if (request_.profile) {
    const double enough = host.now() + std::max(kSecondsOfProfiles, host.now() - started);
    if (const auto why = sites.profile({host, std::min(deadline.at, enough)})) {
      notes_.push_back({NoteKind::kNotRun, "kernels were not profiled: " + *why});
    }
  }
  if (!worker_a_.why_turns().empty()) {
    note(NoteKind::kTurns, "the workers took turns on the device, as " + worker_a_.why_turns());
  }
  const std::vector<SiteChange> changes = sites.changes();
  results::add_findings(log, comparison.id(), changes, notes_);
  record_objection(changes);
}

}  // namespace abba::tuner
