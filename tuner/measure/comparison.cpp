#include "tuner/measure/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace abba::tuner {
namespace {

using results::Purpose;

constexpr int64_t kLeastToDecide = 4;
constexpr int64_t kLeastToEstimate = 6;
constexpr int64_t kMostToEstimate = 20;
constexpr int64_t kMostToSharpen = 10;
// How long A runs alone, to show a fault that comes only now and then.
constexpr double kSecondsAlone = 5;
constexpr int kLeastRunsAlone = 20, kMostRunsAlone = 500;
// What is still cheap, for the runs and for the instances that a close look lacks.
constexpr double kSecondsForRuns = 10, kSecondsForInstances = 20;

// The commonest event that so many tries miss once in 100, in percent.
double percent_missed_by(int64_t tries) {
  return 100 * (1 - std::pow(kAlpha, 1 / static_cast<double>(tries)));
}

}  // namespace

Comparison::Comparison(Arm a, Arm b, const Label& label)
    : a_(std::move(a)), b_(std::move(b)), label_(label) {
  const results::ComparisonHistory history = log().open_comparison(
      {label.purpose, label.title, label.site, a_.name, b_.name, a_.target.log.plan_id(a_.plan),
       b_.target.log.plan_id(b_.plan), label.threshold});
  id_ = history.id;
  recalled_.assign(history.replicates.begin(), history.replicates.end());
  recalled_fault_ = history.fault;
}

bool Comparison::is_final_figure() const {
  return label_.purpose == Purpose::kConfirmation || label_.purpose == Purpose::kCompare ||
         label_.purpose == Purpose::kCalibration;
}

void Comparison::accept(results::Replicate replicate, double seconds_with_starts) {
  digests_.push_back(digest_of(replicate.samples));
  if (a_.target.worker.averages_iterations() && b_.target.worker.averages_iterations()) {
    digests_.back().repeats = {};  // They are no sign of a coarse timer.
  }
  replicates_.push_back(std::move(replicate));
  quickest_replicate_ = std::min(quickest_replicate_, seconds_with_starts);
  judgement_ = judge(digests_, label_.threshold, label_.sharing_the_error);
}

void Comparison::try_a_alone(bool at_length) {
  if (&a_.target.worker != &b_.target.worker) b_.target.worker.stop();
  try {
    RestartableWorker::Instance instance(a_.target.worker, a_.plan);
    double seconds = instance.run().seconds;
    for (int runs = 1; at_length && runs < kMostRunsAlone; ++runs) {
      if (runs >= kLeastRunsAlone && seconds >= kSecondsAlone) break;
      seconds += instance.run().seconds;
    }
  } catch (const Fault& fault) {
    log().add_fault(id_, Side::kA, fault.objection());
    throw;
  }
}

void Comparison::blame_b(const results::Objection& objection) {
  fault_ = objection;
  log().set_fault(id_, objection);
}

void Comparison::extend() {
  if (!recalled_.empty()) {
    accept(recalled_.front(), recalled_.front().measuring_seconds);
    had_long_replicate_ = close_look_ends_.has_value();
    return recalled_.pop_front();
  }
  if (recalled_fault_) fault_ = recalled_fault_;
  Host& host = a_.target.worker.host();
  const double started = host.now();
  std::vector<int64_t> faults_of_a;
  while (!fault_) {
    try {
      if (try_replicate()) return;
    } catch (const Fault& fault) {
      const int64_t recorded = log().add_fault(id_, current_side_, fault.objection());
      if (current_side_ == Side::kA) {
        // A's request can fail through B's doing: B may have taken its memory, or written over it.
        // So A gets a second chance, and is then tried alone.
        faults_of_a.push_back(recorded);
        if (faults_of_a.size() == 1) continue;
        try_a_alone(fault.poisons_worker() && !a_.target.worker.runs_afresh());
        for (const int64_t id : faults_of_a) log().excuse_fault(id);
      } else if (b_has_run_ && fault.poisons_worker() && &a_.target == &b_.target) {
        // B faults only now and then, perhaps in a variant that it shares with A.
        try_a_alone(/*at_length=*/!a_.target.worker.runs_afresh());
      }
      return blame_b(fault.objection());
    }
    if (host.now() - started > a_.target.patience) {
      throw std::runtime_error(fmt::format("could not measure: blocks were spoiled for {:g} s ({})",
                                           a_.target.patience, last_spoiler_));
    }
  }
}

int64_t Comparison::runs() const {
  int64_t runs = 0;
  for (const ReplicateDigest& digest : digests_) runs += digest.runs;
  return runs;
}

// Instances are dear, and an alarm is looked into where a pass is not, so `slower` waits for none.
bool Comparison::lacks_instances() const {
  return std::ssize(replicates_) < kEnoughInstances && !runs_afresh() &&
         judgement_.verdict != Status::kSlower;
}

bool Comparison::is_short_of_min_replicates() const {
  return close_look_ends_ && std::ssize(replicates_) < rules().min_replicates.value_or(0);
}

bool Comparison::lacks_evidence() const {
  if (!close_look_ends_) return false;
  if (replicates_.empty() || is_short_of_min_replicates()) return true;
  const auto instances = static_cast<double>(kEnoughInstances - std::ssize(replicates_));
  if (!rules().min_replicates && lacks_instances() &&
      instances * quickest_replicate_ <= kSecondsForInstances) {
    return true;
  }
  if (rules().min_replicates && runs_afresh()) return false;

  const int64_t long_runs = had_long_replicate_ || runs_afresh() ? 0 : 2 * kBlocksInALongReplicate;
  const auto missing = static_cast<double>(std::max(kEnoughRuns - runs(), long_runs));
  double seconds = 0;
  for (const results::Replicate& replicate : replicates_) seconds += replicate.measuring_seconds;
  return missing > 0 && missing * seconds / static_cast<double>(runs()) <= kSecondsForRuns;
}

bool Comparison::is_open() const {
  const bool unsettled =
      judgement_.verdict == Status::kInconclusive && !judgement_.limited_by_timer;
  return !fault_ && (std::ssize(replicates_) < kLeastToDecide || unsettled || lacks_evidence());
}

void Comparison::decide(int64_t most, const Deadline& deadline) {
  most = std::max(most, kLeastToDecide);
  const auto has_room = [&] {
    return std::ssize(replicates_) < most || is_short_of_min_replicates();
  };
  // Most verdicts come with the close look. One that does not may well take all that it can have.
  const int64_t usual =
      rules().min_replicates.value_or(runs_afresh() ? kEnoughRuns / 4 : kEnoughInstances);
  while (is_open() && has_room() && !deadline.passed()) {
    if (const int64_t count = std::ssize(replicates_); !doing_.empty()) {
      deadline.host.progress(
          fmt::format("{}, replicate {}", doing_, count + 1),
          static_cast<double>(count) / static_cast<double>(count < usual ? usual : most));
    }
    extend();
  }
}

void Comparison::estimate(const Deadline& deadline) {
  decide(kLeastToEstimate, deadline);
  const auto in_reach = [&] {
    return verdict_in_reach(summary(), kMostToEstimate, label_.threshold);
  };
  for (int64_t most = kLeastToEstimate + 1; most <= kMostToEstimate && in_reach(); ++most) {
    decide(most, deadline);
  }
  if (in_reach()) sharpen(deadline);
}

void Comparison::sharpen(const Deadline& deadline) {
  const auto wide = [&] {
    const auto [count, mean, deviation] = summary();
    const double wanted = std::max(label_.threshold, std::abs(mean) / 20);
    return count < kMostToSharpen && half_width(count, deviation) > wanted;
  };
  while (!fault_ && wide() && !deadline.passed()) extend();
}

results::ComparisonResult Comparison::result() const {
  results::ComparisonResult result{std::ssize(replicates_), judgement_.verdict, judgement_.speedup};
  if (is_short_of_min_replicates()) result.verdict = Status::kInconclusive;
  if (replicates_.empty()) return result;
  std::vector<double> of_a, of_b;
  for (const results::Replicate& replicate : replicates_) {
    of_a.push_back(replicate.seconds_a);
    of_b.push_back(replicate.seconds_b);
    result.measuring_seconds += replicate.measuring_seconds;
  }
  result.seconds_a = median(of_a);
  result.seconds_b = median(of_b);
  return result;
}

std::vector<results::Note> Comparison::notes() const {
  using results::NoteKind;
  std::vector<results::Note> notes = notes_on(judgement_, label_.threshold);
  const int64_t count = std::ssize(replicates_);
  if (2 * replicates_beside_others_ > count) {
    notes.insert(notes.begin(),
                 {NoteKind::kOtherProcess,
                  "another process was using the GPU, which disturbs the timing unless it is idle; "
                  "nvidia-smi lists it"});
  }
  if (found_long_warm_up()) {
    notes.push_back({NoteKind::kWarmUp,
                     fmt::format("times were still changing after an instance's first runs, so "
                                 "each got {} to warm up; --warm-up asks for more",
                                 found_warm_up_)});
  }
  if (close_look_ends_ && count > 0 && (runs() < kEnoughRuns || lacks_instances())) {
    std::string text =
        fmt::format("{} runs of each side could miss a stall in up to {:.0f}% of runs", runs(),
                    percent_missed_by(runs()));
    if (lacks_instances()) {
      text += fmt::format(", and {} instances a slow mode in up to {:.0f}% of them", count,
                          percent_missed_by(count));
    }
    notes.push_back({NoteKind::kFewRuns, text + "; --min-replicates asks for more"});
  }
  return notes;
}

std::string to_string(const Speedup& speedup) {
  if (!speedup.bounded()) return fmt::format("{:.4f}", speedup.estimate);
  if (is_too_noisy(speedup)) return fmt::format("{:.4f} (too noisy)", speedup.estimate);
  return fmt::format("{:.4f} [{:.4f}, {:.4f}]", speedup.estimate, speedup.low, speedup.high);
}

}  // namespace abba::tuner
