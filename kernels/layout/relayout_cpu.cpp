#include "kernels/layout/moves.hpp"
#include "kernels/layout/relayout.hpp"

namespace abba::cpu {
namespace {

template <class Moves>
void run_moves(const Moves& moves) {
  constexpr int64_t kParallelMoves = 1 << 15;
  const int64_t count = moves.count();
#pragma omp parallel for schedule(static) if (count > kParallelMoves)
  for (int64_t index = 0; index < count; ++index) moves.run(index);
}

}  // namespace

Matrix relayout(const Matrix& from, Order to, std::byte* storage, Queue /*queue*/) {
  return relayout_by(from, to, storage, [](const auto& moves) { run_moves(moves); });
}

}  // namespace abba::cpu
