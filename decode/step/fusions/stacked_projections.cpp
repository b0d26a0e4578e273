// Projections of one input, whose outputs lie side by side, become one taller matrix.

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

bool continues(const Gemv& stack, const Gemv& next) {
  return stack.epilogue == Epilogue::none && next.epilogue == Epilogue::none &&
         next.weights.encoding == stack.weights.encoding && next.x.data == stack.x.data &&
         next.y.data == offset(stack.y, stack.weights.rows).data;
}

std::optional<Fused> stack_projections(std::span<const Operation> next, const FusionTarget&) {
  if (call_at<Gemv>(next, 0) == nullptr) return std::nullopt;
  Fused fused{1, next.front()};
  auto& stack = std::get<Gemv>(fused.operation.call);
  std::vector<const Weights*>& parts = fused.operation.weights.front().parts;
  while (const auto* gemv = call_at<Gemv>(next, fused.replaced)) {
    const Operation& operation = next[fused.replaced];
    if (operation.site != fused.operation.site || !continues(stack, *gemv)) break;
    stack.weights.rows =
        narrow<int>(int64_t{stack.weights.rows} + gemv->weights.rows, operation.site);
    for (const Weights* part : operation.weights.front().parts) parts.push_back(part);
    ++fused.replaced;
  }
  return fused;
}

}  // namespace

const Fusion kStackedProjections{.match = stack_projections};

}  // namespace abba::decode
