#include "variants/checks/strict.hpp"

#include <algorithm>

#include "variants/checks/equivalents.hpp"
#include "variants/checks/text.hpp"

namespace abba::checks {
namespace {

constexpr int kManyItems = 17;
constexpr int kLeastPromptTokens = 3, kMostPromptTokens = 64;

// Sets the rows, or the sequences and the tokens of each, and returns what the first were.
int resize(Call& call, int items, int tokens) {
  const auto of_sequences = [&](auto& counts) {
    counts.tokens = tokens;
    return std::exchange(counts.sequences, items);
  };
  return std::visit(
      [&](auto& operation) {
        if constexpr (requires { operation.batch; }) {
          return of_sequences(operation.batch);
        } else if constexpr (requires { operation.sequences; }) {
          return of_sequences(operation);
        } else {
          return static_cast<int>(std::exchange(operation.rows, items));
        }
      },
      call);
}

int items_of(Call call) { return resize(call, 1, 1); }

Call resized(Call call, int items, int tokens = 1) {
  resize(call, items, tokens);
  return call;
}

Finding under(const std::string& heading, Finding finding) {
  if (!finding.failure.empty()) finding.failure = heading + ": " + finding.failure;
  return finding;
}

std::string batch_of(const Variant& variant, int items) {
  return text(variant.name, " in a batch of ", items);
}

}  // namespace

// A translate is one item, so the two steps have the same size.
StrictCheck::StrictCheck(Device& device, const Call& shape)
    : device_(device),
      items_(items_of(shape)),
      step_(resized(shape, std::max(items_, kManyItems))),
      other_step_(resized(shape, std::max(items_, kManyItems)), /*seed=*/1) {
  const Call prompt =
      resized(shape, 2, std::clamp(tokens_of(shape), kLeastPromptTokens, kMostPromptTokens));
  if (tokens_of(prompt) > 1) prompt_ = std::make_unique<Problem>(prompt);
  items_ = std::min(items_, step_.items());
}

Finding StrictCheck::check(const Variant& variant, const user::Program& program) {
  if (const std::string how = program.stray_work(); !how.empty()) {
    return broken("works outside the timed stream: " + how);
  }
  Witnesses alone;
  Witnesses& witnesses = variant.numerics == variant.name ? alone : by_numerics_[variant.numerics];
  // One of our own variants speaks for a class that the kernel claims.
  for (const Variant& ours : all_variants()) {
    if (witnesses.empty() && ours.numerics == variant.numerics &&
        ours.applies(step_.call(), device_.capabilities())) {
      check_batch(ours, step_.distinct(), witnesses);
    }
  }

  Finding all = check_calls_in_a_row(variant, program, witnesses);
  for (const int items : {1, 3, kManyItems}) {
    if (!all.failure.empty() || items == items_ || items > step_.items()) continue;
    all.merge(under(text("depends on the batch: in one of ", items),
                    check_batch(variant, items, witnesses)));
  }
  if (all.failure.empty()) all.merge(check_late_inputs(variant, witnesses));
  if (all.failure.empty() && prompt_ != nullptr) {
    all.merge(under("in a prompt", check_prompt(variant)));
  }
  return all;
}

// The second call finds other inputs at the same addresses, and no poison in its outputs.
Finding StrictCheck::check_calls_in_a_row(const Variant& variant, const user::Program& program,
                                          Witnesses& witnesses) {
  Stage first(device_, step_, {.items = items_}, variant.order);
  const NamedBytes inputs = first.large_inputs();
  std::vector<Bytes> before;
  for (const auto& [name, bytes] : inputs) {
    before.push_back(device_.download(bytes.data(), std::ssize(bytes)));
  }
  variant.run(first.call(), device_.queue());
  Finding all = first.inspect(witnesses, batch_of(variant, items_));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, bytes] = inputs[i];
    const Bytes after = device_.download(bytes.data(), std::ssize(bytes));
    if (std::memcmp(after.data(), before[i].data(), after.size()) == 0) continue;
    all.merge(broken(name + ": a write to an input"));
  }
  if (!all.failure.empty()) return all;

  const std::string left = program.static_memory();
  Stage second(std::move(first), other_step_);
  variant.run(second.call(), device_.queue());
  Witnesses none;
  all.merge(
      under("seems to keep a result from an earlier call: right once, but not on other "
            "inputs at the same addresses",
            second.inspect(none, "")));
  // A cache that is always right would still win every timed run, since those repeat.
  if (program.static_memory() != left) {
    all.merge(broken("keeps a result from an earlier call: its static variables change"));
  }
  return all;
}

Finding StrictCheck::check_batch(const Variant& variant, int items, Witnesses& witnesses) {
  // The first item stands at another place in each batch.
  const int first = (step_.distinct() - items / 2 % step_.distinct()) % step_.distinct();
  Stage stage(device_, step_, {items, first}, variant.order);
  variant.run(stage.call(), device_.queue());
  return stage.inspect(witnesses, batch_of(variant, items));
}

Finding StrictCheck::check_late_inputs(const Variant& variant, Witnesses& witnesses) {
  if (device_.capabilities().architecture < kOverlapArchitecture) return {};
  Stage stage(device_, step_, {.items = items_}, variant.order);
  run_before_inputs(device_, stage.activations(),
                    [&](Queue queue) { variant.run(stage.call(), queue); });
  return under("works outside the timed stream: it does not await the previous kernel",
               stage.inspect(witnesses, batch_of(variant, items_)));
}

Finding StrictCheck::check_prompt(const Variant& variant) {
  Witnesses witnesses;
  Stage whole(device_, *prompt_, {.items = prompt_->items()}, variant.order);
  variant.run(whole.call(), device_.queue());
  Finding all = whole.inspect(witnesses, "one call for all its tokens");
  Stage pieces(device_, *prompt_, {}, variant.order);
  run_in_pieces(device_, variant, pieces.call(), 1);
  all.merge(pieces.inspect(witnesses, ""));
  return all;
}

}  // namespace abba::checks
