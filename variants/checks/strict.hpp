#pragma once

// The checks of a kernel that abba did not write, at one shape of a model. Besides all that ours
// must pass, they catch the ways to look fast without doing the work.

#include "variants/checks/stage.hpp"
#include "variants/user/program.hpp"

namespace abba::checks {

// It keeps its references, and the bits of each numerics class, from one variant to the next.
class StrictCheck {
 public:
  StrictCheck(Device& device, const Call& shape);

  // `program` is what `variant` runs at this shape, and should not have run yet.
  Finding check(const Variant& variant, const user::Program& program);

 private:
  Finding check_calls_in_a_row(const Variant& variant, const user::Program& program,
                               Witnesses& witnesses);
  Finding check_batch(const Variant& variant, int items, Witnesses& witnesses);
  Finding check_late_inputs(const Variant& variant, Witnesses& witnesses);
  Finding check_prompt(const Variant& variant);

  Device& device_;
  int items_;  // of the model's own call
  Problem step_;
  Problem other_step_;
  std::unique_ptr<Problem> prompt_;  // of an operation on sequences
  std::map<std::string, Witnesses> by_numerics_;
};

}  // namespace abba::checks
