#include "variants/checks/checker.hpp"

#include <algorithm>

#include "variants/checks/equivalents.hpp"
#include "variants/checks/text.hpp"

namespace abba::checks {

std::vector<const Variant*> Checker::applicable(const Call& call) const {
  const Capabilities capabilities = device_.capabilities();
  std::vector<const Variant*> found;
  for (const Variant& variant : variants_) {
    if (variant.backend == capabilities.backend && variant.applies(call, capabilities)) {
      found.push_back(&variant);
    }
  }
  return found;
}

// Item 0 runs alone first, and then stands at another place in each batch.
std::vector<Checker::Trial> Checker::trials_of(const Problem& problem) const {
  std::vector<Trial> trials;
  Queue queue = device_.queue();
  const auto add = [&](const char* note, int items, bool unaligned = false) {
    if (items > problem.items()) return;
    const int first = (problem.distinct() - items / 2 % problem.distinct()) % problem.distinct();
    trials.push_back({note, {items, first, unaligned}, queue});
  };
  for (const int items : {1, 2, 3, 8, 17, 300}) add("aligned", items);
  add("again", std::min(problem.items(), 3));
  for (const int items : {1, 3, 17}) add("unaligned", items, true);
  if (device_.capabilities().architecture >= kOverlapArchitecture) {
    queue.overlap = true;
    add("overlapping", 3);
    queue.max_shared = true;
    add("overlapping, with the most shared memory", 1);
    // A kernel may start on a guess at a position, a page or an expert. Here each is wrong in turn.
    for (const Array& array : problem.arrays()) {
      if (array.role != Role::input || !std::holds_alternative<IdType>(array.type)) continue;
      trials.push_back({.note = text("with '", array.name, "' written late"),
                        .arrangement = {std::min(problem.items(), 3)},
                        .late_input = array.name});
    }
  }
  add_equivalents(trials, problem);
  return trials;
}

void Checker::add_equivalents(std::vector<Trial>& trials, const Problem& problem) const {
  const int tokens = tokens_of(problem.call());
  const auto in_pieces = [&](int item, int piece) {
    trials.push_back({text(piece, " tokens a call"),
                      {1, item},
                      device_.queue(),
                      [this, piece](const Variant& variant, const Call& call) {
                        run_in_pieces(device_, variant, call, piece);
                      }});
  };
  if (tokens > 1) in_pieces(0, 1);
  if (tokens > 2) in_pieces(problem.distinct() - 1, tokens / 2 + 1);
  // A short sequence alone, and without the long one's limit.
  if (std::holds_alternative<Attention>(problem.call())) in_pieces(1, tokens);

  const auto* net = std::get_if<DeltaNet>(&problem.call());
  if (net == nullptr || net->z.data == nullptr) return;
  for (const Variant* norm : applicable(norm_after(*net, given()))) {
    trials.push_back({"then gated norm " + norm->name,
                      {problem.distinct()},
                      device_.queue(),
                      [this, norm](const Variant& variant, const Call& call) {
                        run_unfused(device_, variant, *norm, std::get<DeltaNet>(call));
                      }});
  }
}

void Checker::check(const Cases& cases) {
  for (const Case& next : cases) {
    Problem problem(next.shape);
    const Signature signature = signature_of(problem.call());
    const std::string title = text(signature.shape, " ", signature.types, " (", next.note, ")");
    std::map<std::string, Witnesses> by_numerics;
    for (const Trial& trial : trials_of(problem)) {
      const std::string how = text("a batch of ", trial.arrangement.items, ", ", trial.note);
      problem.arrange(trial.arrangement);
      for (const Variant* variant : applicable(problem.call())) {
        record(signature.operation, variant->name, text(title, ", ", how), [&] {
          Stage stage(device_, problem, trial.arrangement, variant->order);
          if (trial.equivalent) {
            trial.equivalent(*variant, stage.call());
          } else if (!trial.late_input.empty()) {
            NamedBytes late = stage.activations();
            std::erase_if(late, [&](const auto& input) { return input.first != trial.late_input; });
            run_before_inputs(device_, late,
                              [&](Queue queue) { variant->run(stage.call(), queue); });
          } else {
            variant->run(stage.call(), trial.queue);
          }
          return stage.inspect(by_numerics[variant->numerics], text(variant->name, " in ", how));
        });
      }
    }
  }
}

void Checker::record(const std::string& operation, const std::string& variant,
                     const std::string& what, const std::function<Finding()>& attempt) {
  auto result = std::ranges::find_if(results_, [&](const CheckResult& known) {
    return known.operation == operation && known.variant == variant;
  });
  if (result == results_.end()) result = results_.insert(result, {operation, variant});
  if (!result->passed) return;

  Finding finding;
  try {
    finding = attempt();
  } catch (const std::exception& error) {
    finding = broken(error.what());
    try {
      device_.synchronize();
    } catch (const std::exception&) {
      throw std::runtime_error(
          text(operation, " ", variant, " faulted on ", what, ": ", finding.failure));
    }
  }
  ++result->cases;
  result->tolerance_used = std::max(result->tolerance_used, finding.used);
  result->passed = finding.failure.empty();
  if (!result->passed) result->failure = text(what, ": ", finding.failure);
}

}  // namespace abba::checks
