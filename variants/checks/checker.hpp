#pragma once

// Runs cases through every variant that applies, in every way that must not change a bit.

#include "variants/checks/cases.hpp"
#include "variants/checks/checks.hpp"
#include "variants/checks/stage.hpp"

namespace abba::checks {

class Checker {
 public:
  explicit Checker(Device& device, std::span<const Variant> variants = all_variants())
      : device_(device), variants_(variants) {}

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const std::vector<CheckResult>& results() const { return results_; }
  [[nodiscard]] std::vector<const Variant*> applicable(const Call& call) const;

  void check(const Cases& cases);

  // Counts `attempt` towards a variant's result, unless that has failed already. An exception
  // is a failure.
  void record(const std::string& operation, const std::string& variant, const std::string& what,
              const std::function<Finding()>& attempt);

 private:
  struct Trial {
    std::string note;
    Arrangement arrangement;
    Queue queue;
    // Where given, runs in the variant's place, and must give its bits.
    std::function<void(const Variant&, const Call&)> equivalent;
    std::string late_input;  // Where given, the previous kernel writes it last of all.
  };

  [[nodiscard]] std::vector<Trial> trials_of(const Problem& problem) const;
  void add_equivalents(std::vector<Trial>& trials, const Problem& problem) const;

  Device& device_;
  std::span<const Variant> variants_;
  std::vector<CheckResult> results_;
};

// The checks of one family of kernels.
struct Suite {
  const char* name;
  Cases (*cases)();        // optional
  void (*more)(Checker&);  // optional: what is no case

  void run(Checker& checker) const;
};

std::span<const Suite> suites();

// Every encoding's fixtures, the tiles, and the way back.
void check_relayout(Checker& checker);
// The device's bytes are those of cpu::fill.
void check_fill(Checker& checker);
// Chains of a layer's calls against separate launches, where the device has chains.
void check_chains(Checker& checker, Encoding encoding);
// Likewise a pool write and its attention as one kernel.
void check_chained_attention(Checker& checker);
// Tokens whose updates of the state are deferred, against the same tokens as usual.
void check_deferred_delta_net(Checker& checker);
// Translates rows that lie more than 2^31 ids apart, where the device has the memory.
void check_far_rows(Checker& checker);

}  // namespace abba::checks
