#include "results/reports/chosen_variants.hpp"

#include <deque>

namespace abba::results {
namespace {

// `link` and `same_bits` are those of `trial` against `base`.
void carry(const TrialRow& base, const Speedup& link, std::optional<bool> same_bits,
           TrialRow& trial) {
  const Speedup from = base.over_chosen.value_or(Speedup());
  trial.over_chosen = {from.estimate * link.estimate, from.low * link.low, from.high * link.high};
  // Two changes of bits may or may not undo each other.
  if (base.same_bits_as_chosen == true) {
    trial.same_bits_as_chosen = same_bits;
  } else if (same_bits == true) {
    trial.same_bits_as_chosen = base.same_bits_as_chosen;
  }
}

}  // namespace

void restate_against_chosen(std::vector<TrialRow>& trials) {
  using Key = std::pair<std::string_view, std::string_view>;  // A site and a variant.
  std::map<Key, TrialRow*> by_name;
  std::map<Key, std::vector<TrialRow*>> by_against;
  std::deque<TrialRow*> reached;
  for (TrialRow& trial : trials) {
    by_name[{trial.site, trial.variant}] = &trial;
    by_against[{trial.site, trial.against}].push_back(&trial);
    if (trial.status != Status::kChosen) continue;
    trial.over_chosen = Speedup();
    trial.same_bits_as_chosen = true;
    reached.push_back(&trial);
  }
  for (; !reached.empty(); reached.pop_front()) {
    const TrialRow& base = *reached.front();
    for (TrialRow* trial : by_against[{base.site, base.variant}]) {
      if (!trial->speedup || trial->over_chosen) continue;
      carry(base, *trial->speedup, trial->bit_exact, *reached.emplace_back(trial));
    }
    TrialRow* rival = by_name[{base.site, base.against}];
    if (rival == nullptr || !base.speedup || rival->over_chosen) continue;
    carry(base, base.speedup->inverse(), base.bit_exact, *reached.emplace_back(rival));
  }
}

}  // namespace abba::results
