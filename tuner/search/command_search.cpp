#include "tuner/search/command_search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace abba::tuner {
namespace {

using results::Ending;

constexpr int64_t kMostRounds = 32;
constexpr int64_t kRetriedFromEarlier = 3;
// The first round is what tells the noise, so it takes this share of the settings, and at least 4.
constexpr size_t kShareInFirstRound = 4, kLeastInFirstRound = 4;
// A leader whose gain is fewer standard errors than this would seldom be confirmed.
constexpr double kWorthConfirming = 1.5;

bool was_sound(Status status) {
  return status == Status::kChosen || status == Status::kFaster || status == Status::kSame ||
         status == Status::kInconclusive;
}

std::string time_in_words(double seconds) {
  return seconds < 120 ? fmt::format("{:.3g} s", seconds) : fmt::format("{:.0f} min", seconds / 60);
}

}  // namespace

// About the 99th percentile of Student's t.
double CommandSearch::Noise::reach() const {
  return 2.3 + 7 / static_cast<double>(std::max<int64_t>(freedom, 1));
}

CommandSearch::CommandSearch(Target& target, PlanChecker& checker, Scoreboard& board,
                             SearchRules rules, std::vector<FigureLimit> limits,
                             const Candidate& start, Deadline deadline)
    : target_(target),
      checker_(checker),
      board_(board),
      rules_(std::move(rules)),
      limits_(std::move(limits)),
      deadline_(deadline),
      started_(deadline.host.now()),
      site_(target.worker.description().sites.at(0)),
      leader_(start),
      noise_of_limits_(limits_.size()) {}

double CommandSearch::seconds_alone(const std::string& variant, int64_t runs) const {
  return target_.worker.command()->seconds_for(target_.worker.cell(), variant, "", runs);
}

double CommandSearch::seconds_paired(const std::string& a, const std::string& b,
                                     int64_t replicates) const {
  const TunedCommand& command = *target_.worker.command();
  const int64_t runs = kRunsInAReplicate * replicates;
  return command.seconds_for(target_.worker.cell(), a, b, runs) +
         command.seconds_for(target_.worker.cell(), b, a, runs);
}

bool CommandSearch::fits(double seconds, double reserve) const {
  return seconds == 0 || deadline_.host.now() + seconds + reserve <= deadline_.at;
}

void CommandSearch::go_on_from_the_last_tune() {
  if (rules_.sites.empty()) return;
  earlier_ = results::trials_to_go_on_from(target_.log.run().database(), target_.log.id(),
                                           checker_.policy());
  if (earlier_.empty()) return;
  deadline_.host.say(fmt::format("going on from run {}, which had tried {} of {} settings",
                                 earlier_[0].run, earlier_.size(), site_.variants.size()));
}

CommandSearch::Entrant& CommandSearch::entrant_for(const Candidate& candidate) {
  const std::string& variant = candidate.plan.at(site_.name);
  const auto known = std::ranges::find(entrants_, variant, &Entrant::variant);
  if (known != entrants_.end()) return *known;
  return entrants_.emplace_back(Entrant{variant, candidate, {target_, candidate.plan, variant}});
}

void CommandSearch::add_run(Entrant& entrant) {
  const bool is_start = &entrant == &entrants_.front();
  entrant.runs.extend(is_start ? 2 : 1);
  const std::optional<Objection>& fault = entrant.runs.fault();
  if (fault && is_start) {
    throw Fault(fault->status,
                fmt::format("could not measure {}: {}", entrant.variant, fault->why));
  }
}

// Null if it gave no figure.
CommandSearch::Entrant* CommandSearch::try_once(const std::string& variant) {
  const Candidate& start = entrants_.front().candidate;
  const Candidate candidate = checker_.examine({{site_.name, variant}}, start.bits());
  std::optional<Objection> objection = checker_.objection_to(candidate, start);
  if (!objection || objection->status == Status::kChangesBits) {
    Entrant& entrant = entrant_for(candidate);
    entrant.objection = objection;
    add_run(entrant);
    objection = entrant.runs.fault();
    if (!objection) {
      deadline_.host.detail(fmt::format("  {}: {:.3f} in one run", variant,
                                        std::exp(entrant.speed() - entrants_.front().speed())));
      record(entrant, entrant);
      return &entrant;
    }
  }
  deadline_.host.detail(
      fmt::format("  {}: {}, {}", variant, results::name_of(objection->status), objection->why));
  board_.site(site_.name)[variant] = {{.status = objection->status,
                                       .reason = objection->why,
                                       .against = entrants_.front().variant,
                                       .bits = candidate.bits()}};
  return nullptr;
}

void CommandSearch::say_how_long(int64_t untried) const {
  // An untried setting has no runs yet, unless an earlier figure made them for all.
  const std::string& start = entrants_.front().variant;
  const Scoreboard::Entries& entries = board_.site(site_.name);
  const auto next = std::ranges::find_if(
      site_.variants, [&](const sdk::Variant& variant) { return !entries.contains(variant.name); });
  if (untried <= 0 || next == site_.variants.end() || seconds_alone(next->name, 1) == 0) return;
  const double once = static_cast<double>(untried) * seconds_alone(next->name, 1);
  const double whole = 1.5 * once + seconds_paired(start, next->name, kLeastToConfirm);
  deadline_.host.say(fmt::format(
      "{} settings to try: about {} to run each once, and {} in all if one leads clearly{}",
      untried, time_in_words(once), time_in_words(whole),
      fits(whole) ? "" : ", which is more than the budget"));
}

void CommandSearch::report_progress(const std::string& doing, double seconds_left) const {
  const double spent = deadline_.host.now() - started_;
  if (seconds_left > 0) deadline_.host.progress(doing, spent / (spent + seconds_left));
}

void CommandSearch::try_each_once() {
  Scoreboard::Entries& entries = board_.site(site_.name);
  const Entrant& start = entrants_.front();
  const auto place = [&](const std::string& variant) {
    return static_cast<size_t>(&variant_named(site_, variant) - site_.variants.data());
  };
  std::vector<Observation> seen{{place(start.variant), 0.0}};
  std::vector<std::string> retried;
  const int64_t most_retried =
      std::min(kRetriedFromEarlier, rules_.max_variants.value_or(kRetriedFromEarlier));
  const auto own = std::ranges::find(earlier_, start.variant, &results::EarlierTrial::variant);
  const double gain_of_start = own != earlier_.end() && own->speedup ? own->speedup->estimate : 1;
  for (const auto& [run, variant, status, reason, against, speedup] : earlier_) {
    if (variant == start.variant) continue;
    const bool ran = was_sound(status) || status == Status::kSlower;
    const std::string why =
        reason.starts_with("in run ") ? reason : fmt::format("in run {}: {}", run, reason);
    entries[variant] = {
        {status == Status::kChosen ? Status::kInconclusive : status, why, against, {}, speedup}};
    Observation& observation = seen.emplace_back(Observation{place(variant)});
    if (ran && speedup) observation.log_speedup = std::log(speedup->estimate / gain_of_start);
    if (was_sound(status) && std::ssize(retried) < most_retried) retried.push_back(variant);
  }

  const int64_t untried = std::ssize(site_.variants) - std::ssize(seen);
  int64_t left = std::min(untried, rules_.max_variants.value_or(untried));
  if (left < untried) ending_ = Ending::kMaxVariants;
  say_how_long(left);
  const double whole = deadline_.at - deadline_.host.now();
  const std::unique_ptr<Strategy> strategy = rules_.strategy(site_, rules_.seed, left);
  for (; left > 0; --left) {
    const std::optional<size_t> next = strategy->next(seen);
    if (!next) break;
    // Time is kept for a confirmation, unless that would take most of it.
    const std::string& variant = site_.variants[*next].name;
    const double confirming = seconds_paired(start.variant, variant, kLeastToConfirm + 1);
    if (!fits(seconds_alone(variant, 1), confirming <= whole / 2 ? confirming : whole / 5)) {
      ending_ = Ending::kBudget;
      break;
    }
    const double rounds = static_cast<double>(left) + static_cast<double>(untried) / 2;
    report_progress("trying " + variant, rounds * seconds_alone(variant, 1) + confirming);
    Observation& observation = seen.emplace_back(Observation{*next});
    if (const Entrant* entrant = try_once(variant); entrant != nullptr && !entrant->objection) {
      observation.log_speedup = entrant->speed() - start.speed();
    }
  }
  for (const std::string& variant : retried) {
    if (fits(seconds_alone(variant, 1))) {
      try_once(variant);
    } else {
      ending_ = Ending::kBudget;
    }
  }
}

void CommandSearch::measure_noise() {
  const auto pooled = [&](const auto& summary_of) {
    Noise noise;
    double squares = 0;
    for (const Entrant& entrant : entrants_) {
      if (entrant.runs.runs().size() < 2) continue;
      const Summary summary = summary_of(entrant.runs);
      noise.freedom += summary.count - 1;
      squares += static_cast<double>(summary.count - 1) * summary.deviation * summary.deviation;
    }
    if (noise.freedom > 0)
      noise.deviation = std::sqrt(squares / static_cast<double>(noise.freedom));
    return noise;
  };
  noise_ = pooled([](const SingleRuns& runs) { return runs.speed(); });
  for (size_t i = 0; i < limits_.size(); ++i) {
    noise_of_limits_[i] = pooled(
        [&](const SingleRuns& runs) { return summarize(logs_of(runs.runs(), limits_[i].figure)); });
  }
}

// The standard error of the gap between two means, where a run's deviation is 1.
double CommandSearch::error_between(const Entrant& a, const Entrant& b) const {
  return std::sqrt(1 / static_cast<double>(a.runs.speed().count) +
                   1 / static_cast<double>(b.runs.speed().count));
}

// The first that it breaks by more than so many standard errors, or null.
const FigureLimit* CommandSearch::broken_limit(const Entrant& entrant,
                                               double standard_errors) const {
  const Entrant& start = entrants_.front();
  for (size_t i = 0; i < limits_.size(); ++i) {
    const FigureLimit& limit = limits_[i];
    if (limit.is_loss() && &entrant == &start) continue;
    const double room = limit.room(summarize(logs_of(entrant.runs.runs(), limit.figure)).mean,
                                   summarize(logs_of(start.runs.runs(), limit.figure)).mean);
    const double error =
        noise_of_limits_[i].deviation * error_between(entrant, limit.is_loss() ? start : entrant);
    if (room < -standard_errors * error) return &limit;
  }
  return nullptr;
}

// The fastest that keeps to the limits, or else the start.
CommandSearch::Entrant& CommandSearch::best() {
  Entrant* best = nullptr;
  for (Entrant& entrant : entrants_) {
    if (!entrant.may_be_chosen() || (best != nullptr && entrant.speed() <= best->speed())) continue;
    if (broken_limit(entrant, 0) == nullptr) best = &entrant;
  }
  return best == nullptr ? entrants_.front() : *best;
}

// Those that get another run: none once more would not change the choice.
std::vector<CommandSearch::Entrant*> CommandSearch::contenders(int64_t round) {
  Entrant &start = entrants_.front(), &leader = best();
  const double reach = noise_.reach();
  const bool has_leader = broken_limit(leader, 0) == nullptr;
  std::vector<Entrant*> field;
  for (Entrant& entrant : entrants_) {
    if (!entrant.may_be_chosen()) continue;
    const double error = noise_.deviation * error_between(entrant, leader);
    const bool behind = has_leader && leader.speed() - entrant.speed() > reach * error;
    if (round == 1 || (!behind && broken_limit(entrant, reach) == nullptr))
      field.push_back(&entrant);
  }
  const bool start_contends = round == 1 || std::ranges::count(field, &start) > 0;
  std::ranges::stable_sort(field, std::greater(), &Entrant::speed);
  const size_t most = round == 1
                          ? std::max(kLeastInFirstRound, entrants_.size() / kShareInFirstRound)
                          : std::max<size_t>(2, entrants_.size() / round);
  field.resize(std::min(field.size(), most));
  if (std::ranges::count(field, &leader) == 0) field.push_back(&leader);

  // A gap that is small beside the gain is not worth the runs.
  const double matters = std::max(rules_.threshold, (leader.speed() - start.speed()) / 20);
  const bool settled = std::ranges::all_of(field, [&](const Entrant* one) {
    if (broken_limit(*one, reach) == nullptr && broken_limit(*one, -reach) != nullptr) return false;
    return one == &leader || noise_.deviation * error_between(*one, leader) <= matters;
  });
  if (round > 1 && settled) return {};
  if ((start_contends || !limits_.empty()) && std::ranges::count(field, &start) == 0) {
    field.push_back(&start);
  }
  return field;
}

void CommandSearch::narrow_down() {
  const std::string& start = entrants_.front().variant;
  for (int64_t round = 1; round < kMostRounds; ++round) {
    std::vector<Entrant*> field = contenders(round);
    if (field.empty()) return;
    const std::string& leader = best().variant;
    const bool can_confirm =
        leader != start && fits(seconds_paired(start, leader, kLeastToConfirm));
    const double reserve = can_confirm ? 1.1 * seconds_paired(start, leader, kLeastToConfirm) : 0;
    // Every other round is mirrored, against drift.
    if (round % 2 == 0) std::ranges::reverse(field);
    for (Entrant* entrant : field) {
      if (!fits(seconds_alone(entrant->variant, 1), reserve)) {
        if (!can_confirm) ending_ = Ending::kBudget;
        return measure_noise();
      }
      report_progress("running " + entrant->variant + " again",
                      reserve + static_cast<double>(field.size()) * seconds_alone(leader, 1));
      add_run(*entrant);
    }
    measure_noise();
  }
}

// The interval is that of a confidence sequence with as many degrees of freedom.
Speedup CommandSearch::speedup_of(const Entrant& entrant) const {
  const Entrant& start = entrants_.front();
  const int64_t count = noise_.freedom + 1;
  const double error = noise_.deviation * error_between(entrant, start);
  return tuner::speedup_of(
      {count, entrant.speed() - start.speed(), error * std::sqrt(static_cast<double>(count))});
}

void CommandSearch::record(const Entrant& entrant, const Entrant& best) {
  const Entrant& start = entrants_.front();
  Scoreboard::Entry& entry = board_.site(site_.name)[entrant.variant];
  results::Trial& trial = entry.trial;
  trial = {.against = start.variant,
           .comparison = entrant.runs.id(),
           .bits = entrant.candidate.bits(),
           .bit_exact = checker_.bit_exact(entrant.candidate, start.candidate)};
  const size_t runs = entrant.runs.runs().size();
  if (!entrant.runs.fault()) trial.speedup = speedup_of(entrant);
  entry.allowed = !entrant.objection;
  if (const auto& objection = entrant.runs.fault() ? entrant.runs.fault() : entrant.objection) {
    trial.status = objection->status;
    trial.reason = objection->why;
  } else if (const FigureLimit* limit = broken_limit(entrant, 0)) {
    trial.reason = "breaks the limit " + limit->text;
  } else {
    trial.status = verdict_of(speedup_of(entrant), rules_.threshold);
    trial.reason = fmt::format("{} after {} run{}", &entrant == &best ? "ahead" : "behind", runs,
                               runs == 1 ? "" : "s");
  }
}

void CommandSearch::choose() {
  const Entrant& start = entrants_.front();
  Entrant* leader = &best();
  // A leader's bits are checked again, and twice over.
  while (leader != &start) {
    Candidate again = checker_.examine(leader->candidate.plan, "");
    if (!again.inspection.fault && again.bits() != leader->candidate.bits()) {
      again.inspection.stable = false;
    }
    leader->objection = checker_.objection_to(again, start.candidate);
    if (!leader->objection) break;
    leader = &best();
  }
  for (const Entrant& entrant : entrants_) {
    if (&entrant != &start) record(entrant, *leader);
  }
  if (leader == &start) return;

  const double bar = std::log1p(rules_.threshold * (rules_.stored.empty() ? 1 : 2));
  const double chance = kWorthConfirming * noise_.deviation * error_between(*leader, start);
  const bool gains = leader->speed() - start.speed() > std::max(bar, chance);
  Scoreboard::Entries& entries = board_.site(site_.name);
  if (!gains && broken_limit(start, 0) == nullptr) {
    entries[leader->variant].trial.reason = "the gain is too small or unsure to displace it";
    return;
  }
  if (!fits(seconds_paired(start.variant, leader->variant, kLeastToConfirm))) {
    ending_ = Ending::kBudget;
    deadline_.host.say(fmt::format(
        "{} leads, but the budget lacks the {} to confirm it", leader->variant,
        time_in_words(seconds_paired(start.variant, leader->variant, kLeastToConfirm))));
    return;
  }
  results::Trial& displaced = entries[start.variant].trial;
  displaced.status = gains ? Status::kSlower : Status::kScreenedOut;
  displaced.reason = gains ? "displaced" : "breaks a limit";
  displaced.against = leader->variant;
  displaced.speedup = speedup_of(*leader).inverse();
  board_.mark_chosen(site_.name, leader->variant, entries[leader->variant].trial.reason);
  leader_ = leader->candidate;
}

Ending CommandSearch::run() {
  Entrant& start = entrant_for(leader_);
  board_.site(site_.name)[start.variant].trial.comparison = start.runs.id();
  add_run(start);
  if (!rules_.sites.empty()) {
    try_each_once();
    if (entrants_.size() > 1) narrow_down();
    choose();
  }
  board_.save(site_.name);
  return ending_;
}

}  // namespace abba::tuner
