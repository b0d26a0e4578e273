#include "tuner/jobs/compare_one_cell.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tuner/jobs/site_changes.hpp"
#include "tuner/measure/longer_decode.hpp"

namespace abba::tuner {
namespace {

using results::NoteKind;
using results::SiteChange;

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

void require_no_fault(char side, const std::optional<Objection>& fault) {
  if (fault) throw std::runtime_error(fmt::format("could not measure {}: {}", side, fault->why));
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

}  // namespace

ComparedCell::ComparedCell(Host& host, const CompareRequest& request, const sdk::Cell& cell,
                           int64_t sharing_the_error)
    : request_(request),
      sharing_the_error_(sharing_the_error),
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

void ComparedCell::open(results::RunLog& log) {
  Host& host = worker_a_.host();
  const double started = host.now();
  sdk::Cell cell = worker_a_.cell();
  results::CellLog& log_a = log_a_.emplace(log, worker_a_.name(), cell, worker_a_.description());
  results::CellLog& log_b =
      second_worker_ ? log_b_.emplace(log, worker_b().name(), cell, worker_b().description())
                     : log_a;
  const bool by_plan =
      !request_.named_by_worker && (request_.plan_a != request_.plan_b || !second_worker_);
  a_ = std::make_unique<Recorded>(log_a, worker_a_, request_.rules, plan_a_,
                                  by_plan ? request_.plan_a : worker_a_.name());
  b_ = std::make_unique<Recorded>(log_b, worker_b(), request_.rules, plan_b_,
                                  by_plan ? request_.plan_b : worker_b().name());
  cell.model = worker_a_.description().workload;
  host.say(fmt::format("run {}: comparing on {}", log.id(), results::cell_in_words(cell)));

  a_->inspection = inspect(a_->target, plan_a_, request_.bits, /*required=*/false);
  b_->inspection = inspect(b_->target, plan_b_, request_.bits,
                           /*required=*/!a_->inspection.verification.bits.empty());
  comparison_ =
      std::make_unique<Comparison>(a_->arm, b_->arm,
                                   Comparison::Label{.purpose = results::Purpose::kCompare,
                                                     .threshold = request_.rules.threshold,
                                                     .sharing_the_error = sharing_the_error_});
  comparison_->report_progress_as(results::cell_in_words(cell));
  verdict_ = {cell};
  concluding_on_failure([&] {
    if (request_.bits != BitsPolicy::kIgnore) compare_bits();
    log.set_exactness(comparison_->id(), same_.bits, same_.tokens);
    require_no_fault('A', a_->inspection.fault);
    require_no_fault('B', b_->inspection.fault);
  });
  seconds_spent_ += host.now() - started;
}

void ComparedCell::compare_bits() {
  const Inspection &of_a = a_->inspection, &of_b = b_->inspection;
  same_ = {same_hash(of_a.verification.bits, of_b.verification.bits),
           same_hash(of_a.verification.token_hash, of_b.verification.token_hash)};
  const bool sound = !defect_of(of_a, request_.bits) && !defect_of(of_b, request_.bits);
  if (same_.bits != true || !sound) return;
  const LongerDecode longer = decode_longer(a_->arm, b_->arm);
  if (longer.fault_of_b) {
    throw std::runtime_error(fmt::format("could not measure B: it failed a decode of {} steps: {}",
                                         longer.steps, *longer.fault_of_b));
  }
  if (longer.why_not_run) {
    note(NoteKind::kNotRun, fmt::format("the bits were not compared over {} steps: {}",
                                        longer.steps, *longer.why_not_run));
  }
  if (longer.bits_differ) {
    same_.bits = false;
    note(NoteKind::kMismatch,
         fmt::format("the bits agree in the workers' short verification, but not over {} steps",
                     longer.steps));
  }
  if (longer.tokens_differ) same_.tokens = false;
}

void ComparedCell::measure(int64_t most, const Deadline& deadline) {
  const double started = deadline.host.now();
  concluding_on_failure([&] {
    if (request_.enough) {
      do {
        comparison_->extend();
      } while (!comparison_->fault() && !request_.enough(comparison_->log_speedups()) &&
               !deadline.passed());
    } else {
      comparison_->look_closely(deadline);
      comparison_->extend();
      comparison_->decide(most, deadline);
    }
    require_no_fault('B', comparison_->fault());
  });
  seconds_spent_ += deadline.host.now() - started;
  conclude(objection({}));
}

void ComparedCell::read_kept_runs() {
  const auto can_read = [&] {
    return !request_.enough && comparison_->is_open() &&
           request_.kept_runs(worker_a_.cell()) >= kRunsOfAReplicate;
  };
  if (!can_read()) return;
  concluding_on_failure([&] {
    while (can_read()) comparison_->extend();
    require_no_fault('B', comparison_->fault());
  });
  conclude(objection({}));
}

void ComparedCell::explain(const Deadline& deadline) {
  Host& host = worker_a_.host();
  SiteChanges sites({a_->arm, a_->inspection.idle_sites}, {b_->arm, b_->inspection.idle_sites},
                    request_.rules.threshold);
  if (request_.profile) {
    const double enough = host.now() + std::max(kSecondsOfProfiles, seconds_spent_);
    if (const auto why = sites.profile({host, std::min(deadline.at, enough)})) {
      notes_.push_back({NoteKind::kNotRun, "kernels were not profiled: " + *why});
    }
  }
  if (!worker_a_.why_turns().empty()) {
    note(NoteKind::kTurns, "the workers took turns on the device, as " + worker_a_.why_turns());
  }
  std::ranges::copy(comparison_->notes(), std::back_inserter(notes_));
  const std::vector<SiteChange> changes = sites.changes();
  const std::optional<Objection> found = objection(changes);
  if (!found && !rules_out_a_regression()) {
    notes_.push_back({NoteKind::kUndecided, "--undecided pass accepts that " + why_undecided()});
  }
  results::add_findings(a_->target.log.run(), comparison_->id(), changes, notes_);
  conclude(found);
}

bool ComparedCell::is_open(int64_t most) const {
  return !request_.enough && comparison_->is_open() && std::ssize(comparison_->replicates()) < most;
}

bool ComparedCell::holds_up_the_gate() const {
  return !rules_out_a_regression() || comparison_->lacks_evidence();
}

void ComparedCell::stop_workers() {
  worker_a_.stop();
  worker_b().stop();
}

bool ComparedCell::rules_out_a_regression() const {
  return comparison_->result().speedup.low >= 1 / (1 + request_.rules.threshold) &&
         !comparison_->is_short_of_min_replicates();
}

std::string ComparedCell::why_undecided() const {
  const results::ComparisonResult result = comparison_->result();
  if (comparison_->is_short_of_min_replicates()) {
    return fmt::format("the budget ended after {} replicates, short of --min-replicates",
                       result.replicates);
  }
  const std::string size = result.speedup.bounded()
                               ? fmt::format("up to {:.2f}%", 100 * (1 / result.speedup.low - 1))
                               : "any size";
  std::string cause = "a longer --budget may settle it";
  for (const results::Note& one : comparison_->notes()) {
    if (one.kind == NoteKind::kWarmUp || one.kind == NoteKind::kFewRuns) continue;
    cause = one.text.substr(0, one.text.find_first_of(":,"));  // The note itself has the rest.
    break;
  }
  return fmt::format("a regression of {} could not be ruled out; {}", size, cause);
}

std::optional<Objection> ComparedCell::objection(const std::vector<SiteChange>& changes) const {
  const Inspection &a = a_->inspection, &b = b_->inspection;
  const results::ComparisonResult result = comparison_->result();
  if (request_.review_bits) {
    if (auto objection = request_.review_bits(b.verification.bits)) return objection;
  }
  for (const auto& [side, inspection] : {std::pair('B', &b), {'A', &a}}) {
    if (const auto defect = defect_of(*inspection, request_.bits)) {
      return Objection{defect->status, fmt::format("{} is wrong: {}", side, defect->why)};
    }
  }
  std::string bits;
  if (same_.bits == false) {
    if (request_.bits == BitsPolicy::kKeep) {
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
  const bool measured = result.speedup.bounded() && !comparison_->is_short_of_min_replicates();
  if (rules_out_a_regression() || (request_.rules.undecided_passes && measured))
    return std::nullopt;
  return Objection{Status::kInconclusive, why_undecided()};
}

void ComparedCell::conclude(const std::optional<Objection>& objection) {
  results::CellVerdict& verdict = verdict_.value();
  verdict.objection = objection;
  verdict.speedup = comparison_->result().speedup;
  results::RunLog& log = a_->target.log.run();
  objection ? log.set_fault(comparison_->id(), *objection) : log.clear_fault(comparison_->id());
}

// The verdict so far must not read as a pass.
void ComparedCell::concluding_on_failure(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    conclude(comparison_->fault().value_or(Objection{Status::kFailed, error.what()}));
    throw;
  }
}

}  // namespace abba::tuner
