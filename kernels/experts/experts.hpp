#pragma once

// A mixture of experts. Route chooses `used` experts for each row, and ExpertGemv multiplies by the
// matrices of those alone. The choices stay on the device, so one graph serves every step.

#include <span>

#include "kernels/gemv/gemv.hpp"

namespace abba {

inline constexpr int kMaxExperts = 1024;
inline constexpr int kMaxUsedExperts = 16;

// With logits = router (N(x) w), all in fp32, it chooses the experts of the largest logits, the
// largest first. Ties go to the lower expert, and NaN is below every number. An expert's share is
// its softmax, times its scale.
struct Route {
  Matrix router;  // [experts][width], dense and canonical
  Input x;
  const float* norm_weight = nullptr;  // w
  float eps = 1e-6F;
  int rows = 0;
  int used = 0;
  bool among_chosen = true;            // the softmax leaves the other experts out
  const float* scales = nullptr;       // optional: [experts]
  const float* shared_gate = nullptr;  // optional: [width], one more row of the router
  int32_t* chosen = nullptr;           // [rows][used]
  float* shares = nullptr;             // [rows][used]
  float* shared_share = nullptr;       // with shared_gate: [rows], the sigmoid of its logit
  std::span<float> scratch;
};

// A choice is one of a row's experts: choice c of the call has row c / used and expert chosen[c].
// There are two forms:
//
//   spread   y has a row for each choice: what Gemv gives for its expert and its row of x
//   summed   x has a row for each choice, and y = the sum of share * (W x) over a row's choices, in
//            their order, and then of shared_share * shared
struct ExpertGemv {
  Matrix weights;  // the experts' matrices, each below the last
  Matrix up;       // as in Gemv
  int experts = 0;
  int used = 0;
  int rows = 0;
  const int32_t* chosen = nullptr;  // [rows][used]
  Input x;                          // as in Gemv
  Output y;

  // Spread only, as in Gemv.
  Epilogue epilogue = Epilogue::none;  // but for soft_cap
  const float* gate = nullptr;         // [choices][outputs]

  // Summed only.
  const float* shares = nullptr;        // [rows][used]; it selects this form
  Input shared;                         // optional: the result of an expert that all rows use
  const float* shared_share = nullptr;  // with it: [rows]

  std::span<float> scratch = {};  // optional, as in Gemv

  [[nodiscard]] ABBA_PORTABLE int outputs() const { return weights.rows / experts; }
  [[nodiscard]] ABBA_PORTABLE int choices() const { return rows * used; }
  [[nodiscard]] ABBA_PORTABLE bool summed() const { return shares != nullptr; }
  [[nodiscard]] ABBA_PORTABLE bool gated() const {
    return epilogue != Epilogue::none && gate == nullptr;
  }
  // The row of x that a choice multiplies.
  [[nodiscard]] ABBA_PORTABLE Input x_of(int choice) const {
    return row_of(x, summed() ? choice : choice / used);
  }
};

// On CUDA a logit is summed in this many parts.
inline constexpr int kLogitParts = 8;

// The parts of each expert's logit, of the shared one's, and of the sum of x's squares.
ABBA_PORTABLE int64_t scratch_elements(const Route& route) {
  return int64_t{route.rows} * (route.router.rows + 2) * kLogitParts;
}

int64_t scratch_elements(const ExpertGemv& gemv);

void check(const Route& route);
// Also refuses weights that are not in `order`.
void check(const ExpertGemv& gemv, Order order);

namespace cpu {

// On the calling thread, or with the logits shared among all threads; the same bits.
void route_serial(const Route& route, Queue queue);
void route_threaded(const Route& route, Queue queue);

// These run each choice through a GEMV of canonical weights, and have its bits. Either all threads
// share one choice at a time, or each takes an expert and all the choices of it.
struct GemvKernel {
  void (*run)(const Gemv&, Queue, int);
  int parameter;
};
void multiply_by_choice(const ExpertGemv& gemv, Queue queue, GemvKernel kernel);
void multiply_by_expert(const ExpertGemv& gemv, Queue queue, GemvKernel kernel);

}  // namespace cpu

namespace cuda {

// All with the same bits. `split` is one kernel for the logits and one that chooses. `cluster` is
// one kernel, whose `blocks` (8 or 16) for a row gather the logits in shared memory; it needs
// sm_90.
void route_split(const Route& route, Queue queue, int threads);
void route_cluster(const Route& route, Queue queue, int blocks);

// Canonical weights on the scalar cores. A block of `warps` (up to 16) makes 16 outputs, and their
// number does not change the bits.
void expert_strips(const ExpertGemv& gemv, Queue queue, int warps);

// Tiled weights on the tensor cores, with at most `warps` a block, all with the same bits. An
// expert's rows are a multiple of 16. `bulk` needs sm_90.
void expert_tiles_direct(const ExpertGemv& gemv, Queue queue, int warps);
void expert_tiles_bulk(const ExpertGemv& gemv, Queue queue, int warps);
int64_t expert_tiles_shared_bytes(const ExpertGemv& gemv, bool bulk);

}  // namespace cuda
}  // namespace abba
