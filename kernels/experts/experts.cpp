#include "kernels/experts/experts.hpp"

#include <algorithm>

#include "kernels/common/require.hpp"
#include "kernels/experts/grouped.hpp"

namespace abba {
namespace {

// A CUDA grid has a row of blocks for every 16.
constexpr int kMaxExpertOutputs = 16 * kMaxRows;

void check_choices(int experts, int used, int rows, const int32_t* chosen) {
  require_within(experts, 1, kMaxExperts, "experts");
  require_within(used, 1, std::min(experts, kMaxUsedExperts), "used");
  require_within(rows, 1, kMaxRows / used, "rows");
  require(chosen != nullptr, "chosen", "is null");
}

}  // namespace

int64_t scratch_elements(const ExpertGemv& gemv) {
  if (gemv.rows < gemm::kFewestRows) return 0;
  return std::max(GroupedScratch(gemv, gemm::kTileRows).end,
                  GroupedScratch(gemv, gemm::kShortTileRows).end);
}

void check(const Route& route) {
  check(route.router);
  require(is_dense(route.router.encoding), "router.encoding", "is not dense");
  check_choices(route.router.rows, route.used, route.rows, route.chosen);
  check_rows(route.x, route.rows, route.router.cols, "x");
  require(route.norm_weight != nullptr, "norm_weight", "is null");
  require(route.shares != nullptr, "shares", "is null");
  require((route.shared_gate == nullptr) == (route.shared_share == nullptr), "shared_share",
          "is not given exactly when shared_gate is");
  require(std::ssize(route.scratch) >= scratch_elements(route), "scratch", "is too small");
}

void check(const ExpertGemv& gemv, Order order) {
  check_choices(gemv.experts, gemv.used, gemv.rows, gemv.chosen);
  require_multiple(gemv.weights.rows, gemv.experts, "weights.rows");
  require_within(gemv.outputs(), 1, kMaxExpertOutputs, "an expert's rows");
  require(gemv.epilogue != Epilogue::soft_cap, "epilogue", "is soft_cap");
  require(!gemv.summed() || gemv.epilogue == Epilogue::none, "epilogue", "is given with shares");
  require(gemv.summed() || gemv.shared.data == nullptr, "shared", "needs shares");
  require((gemv.shared.data == nullptr) == (gemv.shared_share == nullptr), "shared_share",
          "is not given exactly when shared is");
  if (gemv.shared.data != nullptr) check_rows(gemv.shared, gemv.rows, gemv.outputs(), "shared");
  check_rows(gemv.y, gemv.summed() ? gemv.rows : gemv.choices(), gemv.outputs(), "y");
  // The rest is as for one GEMV of all the experts, whose y would be that much wider.
  check(Gemv{.weights = gemv.weights,
             .up = gemv.up,
             .x = gemv.x,
             .y = {gemv.y.data, gemv.y.type, gemv.weights.rows},
             .rows = gemv.summed() ? gemv.choices() : gemv.rows,
             .epilogue = gemv.epilogue,
             .gate = gemv.gate},
        order);
}

}  // namespace abba
