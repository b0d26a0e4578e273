#include "tuner/jobs/tune.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/jobs/job.hpp"
#include "tuner/jobs/tune_baseline.hpp"
#include "tuner/measure/plan_profile.hpp"
#include "tuner/search/command_search.hpp"
#include "tuner/search/final_comparisons.hpp"
#include "tuner/search/search.hpp"

namespace abba::tuner {
namespace {

// The rest of a budget is kept for the confirmation, the questions and the profiles.
constexpr double kSearchShareOfBudget = 0.7;

class Tune {
 public:
  Tune(const TuneRequest& request, Target& target, TunePlans plans, double started)
      : request_(request),
        plans_(std::move(plans)),
        target_(target),
        description_(target.worker.description()),
        host_(target.worker.host()),
        started_(started),
        checker_(target, plans_.baseline, request.bits),
        board_(target.log) {}

  void run() {
    const Candidate start = starting_point(plans_.start);
    for (const auto& [site, variant] : start.plan) {
      board_.mark_chosen(site, variant, why_it_stands(site, variant));
      board_.site(site)[variant].trial.bits = start.bits();
      board_.site(site)[variant].trial.bit_exact = keeps_bits(start, site);
    }
    if (!request_.all_variants) skip_marked_variants();
    // Profiling costs a restart, which a short budget cannot spare.
    const bool can_profile =
        !request_.budget || *request_.budget > 10 * target_.worker.start_up_seconds();
    const auto shares =
        can_profile ? profile_shares(target_, start.plan) : std::map<std::string, double>();

    Search search(target_, checker_, board_, rules(shares), start, deadline(kSearchShareOfBudget));
    std::optional<CommandSearch> of_command;
    // A command without parameters has no site, and is only timed.
    if (target_.worker.command() != nullptr && !description_.sites.empty()) {
      of_command.emplace(target_, checker_, board_, rules(shares), request_.limits, start,
                         deadline(1));
      if (!request_.fresh) of_command->go_on_from_the_last_tune();
    }
    results::Tuning tuning{.bits_policy = request_.bits, .baseline = plans_.baseline_name};
    std::exception_ptr fault;
    try {
      const ProgressPart searching(host_, 0, of_command ? 1 : kDoneAfterSearch);
      tuning.ending = of_command ? of_command->run() : search.run();
    } catch (const Fault&) {
      tuning.ending = results::Ending::kFault;
      fault = std::current_exception();
    }
    Fallbacks plans(target_, checker_, board_,
                    of_command ? of_command->leader() : search.incumbent(), start,
                    with(checker_.baseline().plan, request_.pins));
    if (!plans.drop_faulted() && fault) std::rethrow_exception(fault);

    FinalComparisons finals{target_, checker_, board_, request_.threshold, deadline(1)};
    std::vector<sdk::Question> unasked = questions();
    do {
      of_command ? confirm(*of_command, plans, tuning) : confirm(finals, plans, tuning);
      report_on(plans.chosen(), finals, std::exchange(unasked, {}), search.activations());
    } while (plans.drop_faulted());

    const Candidate& chosen = plans.chosen();
    if (!target_.log.profiled().empty()) {
      // Even past the budget: the variants' profiles are of other plans, and add up to no step.
      profile_chosen_plan(target_, chosen.plan);
      profile_tried_variants(chosen, finals);
    }
    close_board(chosen, start.plan, tuning);
    target_.log.put_tuning(tuning);
  }

 private:
  static void confirm(auto& finals, Fallbacks& plans, results::Tuning& tuning) {
    while (true) {
      try {
        finals.confirm(plans, tuning);
        if (!plans.drop_faulted()) return;
      } catch (const Fault&) {
        if (!plans.drop_faulted()) throw;
      }
    }
  }

  void report_on(const Candidate& chosen, FinalComparisons& finals,
                 std::span<const sdk::Question> questions,
                 const std::map<std::string, Plan>& activations) {
    if (!request_.of_users_kernels) {
      finals.compare_with_named_plans(
          chosen, plans_.baseline_name,
          request_.all_variants ? std::vector<std::string>() : description_.skipped_plans);
      finals.answer_questions(questions, chosen);
    }
    try {
      finals.report_class_winners(chosen);
      for (const auto& [site, activation] : activations) {
        if (in_scope(site) && !request_.max_variants &&
            chosen.inspection.idle_sites.contains(site)) {
          finals.try_idle_site(site_named(description_, site), chosen, activation);
        }
      }
    } catch (const Fault& fault) {
      host_.say(fmt::format("the reports end early: {}", fault.what()));
    }
  }

  // Whether the start's variant at `site` keeps the baseline's bits. Unknown if any of several
  // changes could be the one that does not.
  std::optional<bool> keeps_bits(const Candidate& start, const std::string& site) const {
    const Plan& baseline = checker_.baseline().plan;
    const std::optional<bool> exact = checker_.bit_exact(start, checker_.baseline());
    if (exact != false) return exact;
    const Plan changes = difference(start.plan, baseline);
    if (!changes.contains(site)) return true;
    const bool other_class = numerics_of(description_, site, changes.at(site)) !=
                             numerics_of(description_, site, baseline.at(site));
    return changes.size() == 1 || other_class ? exact : std::nullopt;
  }

  Deadline deadline(double share_of_budget) const {
    if (!request_.budget) return {host_};
    return {host_, started_ + share_of_budget * *request_.budget};
  }

  bool in_scope(const std::string& site) const {
    return !request_.pins.contains(site) &&
           (request_.sites.empty() ||
            std::count(request_.sites.begin(), request_.sites.end(), site) > 0);
  }

  // They lose to the default's class. That says nothing of a tune from another class, or of a site
  // that has had to take one of them as its default.
  void skip_marked_variants() {
    int64_t skipped = 0;
    for (const sdk::Site& site : description_.sites) {
      const sdk::Variant& by_default = variant_named(site, site.default_variant);
      if (!in_scope(site.name) || by_default.skipped_by_default) continue;
      const std::string& kept =
          variant_named(site, checker_.baseline().plan.at(site.name)).numerics;
      for (const sdk::Variant& variant : site.variants) {
        const bool is_needed = kept != by_default.numerics && variant.numerics == kept;
        if (variant.skipped_by_default && !is_needed) board_.skip(site.name, variant.name);
      }
      skipped += std::ssize(site.variants) - board_.count_searched(site);
    }
    if (skipped == 0) return;
    host_.say(fmt::format("skipping variants that cannot win here ({}); --all-variants tries them",
                          skipped));
  }

  std::string why_it_stands(const std::string& site, const std::string& variant) const {
    if (request_.pins.contains(site)) return "pinned";
    if (!in_scope(site)) return "outside --site";
    if (site_named(description_, site).variants.size() == 1) return "the only variant";
    const auto stored = stored_.find(site);
    return stored != stored_.end() && stored->second == variant ? "the stored choice, not beaten"
                                                                : "the incumbent, not beaten";
  }

  Candidate starting_point(const std::optional<Plan>& given) {
    const Candidate& baseline = checker_.baseline();
    const auto examine = [&](const Plan& plan) {
      const Plan pinned = with(plan, request_.pins);
      return pinned == baseline.plan ? baseline : checker_.examine(pinned, baseline.bits());
    };
    if (!given && !request_.fresh && request_.limits.empty())
      stored_ = target_.log.stored_choices();
    if (!stored_.empty()) {
      Candidate start = examine(with(baseline.plan, stored_));
      const auto objection = checker_.objection_to(start, baseline);
      if (!objection) {
        host_.say(fmt::format("starting from {} stored choices", stored_.size()));
        return start;
      }
      host_.say("not starting from the stored choices: " + objection->why);
      stored_.clear();
    }
    Candidate start = examine(given.value_or(baseline.plan));
    if (const auto objection = checker_.objection_to(start, baseline)) {
      const bool reorders =
          objection->status == Status::kChangesBits && request_.bits == BitsPolicy::kKeep;
      const std::string why =
          fmt::format("cannot start from the plan of {}: {}{}", given ? "--start" : "--pin",
                      objection->why, reorders ? "; --bits tolerate allows a reordering" : "");
      if (objection->status == Status::kWrong) throw GateFailed(why);
      throw std::invalid_argument(why);
    }
    return start;
  }

  SearchRules rules(const std::map<std::string, double>& shares) const {
    SearchRules rules{
        {}, stored_, request_.threshold, request_.max_variants, request_.seed, request_.strategy};
    rules.brief = request_.of_users_kernels && !request_.all_variants;
    for (const sdk::Site& site : description_.sites) {
      if (!in_scope(site.name)) continue;
      const auto share = shares.find(site.name);
      rules.sites.emplace_back(site.name,
                               share == shares.end() ? std::nullopt : std::optional(share->second));
    }
    std::stable_sort(rules.sites.begin(), rules.sites.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    return rules;
  }

  // Those within --site and, under --max-variants, about variants that were tried anyway.
  std::vector<sdk::Question> questions() {
    std::vector<sdk::Question> questions = description_.questions;
    std::erase_if(questions, [&](const sdk::Question& question) {
      const Scoreboard::Entries& entries = board_.site(question.site);
      return !in_scope(question.site) || (request_.max_variants && !(entries.contains(question.a) &&
                                                                     entries.contains(question.b)));
    });
    return questions;
  }

  void profile_tried_variants(const Candidate& chosen, const FinalComparisons& finals) {
    if (finals.deadline.passed()) return;
    host_.progress("profiling the variants", kDoneAfterQuestions);
    std::map<std::string, std::vector<std::string>> variants;
    for (const sdk::Site& site : description_.sites) {
      if (chosen.inspection.idle_sites.contains(site.name)) continue;
      for (const auto& [variant, entry] : board_.site(site.name)) {
        if (!entry.faulty() && !entry.dropped && entry.trial.status != Status::kFailed) {
          variants[site.name].push_back(variant);
        }
      }
    }
    std::vector<ProfileRequest> requests{{chosen.plan, variants}};
    requests.insert(requests.end(), finals.to_profile.begin(), finals.to_profile.end());
    profile_variants(target_, requests, finals.deadline);
  }

  void close_board(const Candidate& chosen, const Plan& start, results::Tuning& tuning) {
    for (const sdk::Site& site : description_.sites) {
      const bool idle = chosen.inspection.idle_sites.contains(site.name);
      const std::string& choice = chosen.plan.at(site.name);
      // Outside --site, a choice changes only when the stored one has faulted.
      const bool tuned = in_scope(site.name) || choice != start.at(site.name);
      tuning.choices.push_back({site.name, choice, request_.pins.contains(site.name), idle, tuned});
      Scoreboard::Entries& entries = board_.site(site.name);
      if (idle) {
        board_.mark_chosen(site.name, choice, "the site is idle in this plan");
      } else if (in_scope(site.name)) {
        tuning.untried += board_.count_searched(site) - std::ssize(entries);
        if (entries.size() == 1 && site.variants.size() > 1) {
          board_.mark_chosen(site.name, choice, "no challenger was tried");
        }
      }
      board_.save(site.name);
    }
  }

  const TuneRequest& request_;
  TunePlans plans_;
  Target& target_;
  const sdk::Description& description_;
  Host& host_;
  double started_;
  PlanChecker checker_;
  Scoreboard board_;
  Plan stored_;
};

TuneRequest with_users_sites(TuneRequest request, const sdk::Description& description) {
  if (!request.of_users_kernels) return request;
  std::set<std::string> sites;
  for (const auto& [kernel, choices] : user_variants(description)) {
    for (const auto& [site, variant] : choices) sites.insert(site);
  }
  if (request.sites.empty()) request.sites.assign(sites.begin(), sites.end());
  return request;
}

// The run to continue, unless its samples no longer apply.
std::optional<int64_t> run_to_resume(RestartableWorker& worker, results::Database& database,
                                     const TuneRequest& request) {
  if (!request.resume) return std::nullopt;
  const std::optional<int64_t> cell = results::cell_of_run(database, *request.resume);
  const std::string change =
      cell ? results::change_since(database, *cell, worker.description()) : "";
  if (change.empty()) return request.resume;
  const std::string why = fmt::format("cannot resume run {}: {} since", *request.resume, change);
  if (!request.may_start_anew) throw std::invalid_argument(why + "; tune without --resume");
  worker.host().say(why + ", so this is a new run");
  return std::nullopt;
}

}  // namespace

results::RunReport tune(Host& host, results::Database& database, const TuneRequest& asked) {
  RestartableWorker worker(host, asked.worker, asked.cell);
  const TuneRequest request = with_users_sites(asked, worker.description());
  const double started = host.now() - host.worker_seconds;  // A wait for the GPU is not counted.
  const sdk::Description& description = worker.description();
  for (const std::string& site : request.sites) site_named(description, site);
  for (const auto& [site, variant] : request.pins) {
    variant_named(site_named(description, site), variant);
  }
  const Plan baseline = runnable_plan(worker, request.baseline);
  std::optional<ResolvedPlan> start;
  if (!request.start.empty()) start = resolve_and_run(worker, request.start);

  const std::optional<int64_t> resumed = run_to_resume(worker, database, request);
  const auto resumed_cell = resumed ? results::cell_of_run(database, *resumed) : std::nullopt;
  results::RunLog log = resumed
                            ? results::RunLog(database, *resumed)
                            : results::RunLog(database, results::RunKind::kTune, request.settings);
  record_run(host, log, started, [&] {
    host.say(fmt::format("run {}: tuning {}{} on {}", log.id(), description.workload,
                         description.seeded ? " (seeded random weights)" : "",
                         description.environment.at("device")));
    results::CellLog cell = resumed_cell
                                ? results::CellLog(log, *resumed_cell)
                                : results::CellLog(log, worker.name(), worker.cell(), description);
    const ProgressPart whole(host, 0, 1, request.budget);
    host.progress("checking the baseline", 0);
    Target target{worker, cell, request.patience, request.sampling};
    Tune(request, target, settle_baseline(request, worker, cell, baseline, start), started).run();
    worker.stop();
  });
  return results::read_run(database, log.id());
}

void tune_figures(Host& host, results::Database& database, TuneRequest request,
                  std::span<const sdk::Cell> cells,
                  const std::function<void(const results::RunReport&)>& on_tuned) {
  const double started = host.now() - host.worker_seconds;
  const std::optional<double> budget = request.budget;
  std::vector<std::string> left;
  for (const sdk::Cell& cell : cells) left.push_back(results::figure_of(cell).value_or(""));
  for (const sdk::Cell& cell : cells) {
    // The later figures mostly read what the first has run.
    const bool is_first = &cell == cells.data();
    const ProgressPart part(host, is_first ? 0 : kDoneAfterQuestions, 1);
    request.cell = cell;
    request.settings["figures_left"] = left;
    // The first figure starts the processes that the others read, so it gets no mere share.
    if (budget && !is_first) request.budget = std::max(0.0, *budget - (host.now() - started));
    on_tuned(tune(host, database, request));
    request.resume.reset();
    left.erase(left.begin());
  }
}

}  // namespace abba::tuner
