#pragma once

// What the step's equations write, and what fusions rewrite.

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "decode/model/model.hpp"
#include "variants/registry.hpp"

namespace abba::decode {

using Plan = std::map<std::string, std::string>;  // site to variant

// One matrix of a call. The call has only its shape: a plan decides its order, and so its address.
struct Operand {
  Matrix& (*field)(Call&) = nullptr;  // where the call holds it
  std::vector<const Weights*> parts;  // whose rows it has, one part after another
  std::string shared_bank;            // where other sites read it too
};

template <class Arguments, Matrix Arguments::*kField>
Matrix& field_of(Call& call) {
  return std::get<Arguments>(call).*kField;
}

struct Operation {
  std::string site;
  Call call;
  std::vector<Operand> weights;
  const Variant* variant = nullptr;  // once a plan has chosen

  // Instead of the above: operations that keep their own sites and variants, and the one launch
  // that runs all their calls.
  std::vector<Operation> members;
  std::function<void(std::span<const Call>, Queue)> run_members;

  // A bank changes its order as a whole, and a site has one encoding and one variant.
  [[nodiscard]] const std::string& bank_of(const Operand& operand) const {
    return operand.shared_bank.empty() ? site : operand.shared_bank;
  }
};

}  // namespace abba::decode
