#pragma once

// Everything on the device that a decode changes: caches, recurrent state and activations.

#include <array>
#include <optional>

#include "decode/cell.hpp"
#include "decode/memory/paged_cache.hpp"
#include "kernels/delta_net/delta_net.hpp"

namespace abba::decode {

// The most steps that a rewind to the context undoes.
inline constexpr int kRewoundSteps = 64;

// Each has room for every row of a pass. Two that are never in use together may share memory.
struct Activations {
  struct Normed {
    std::span<float> values, group_sums;
  };

  std::array<std::span<float>, 2> residuals;  // in turn, as a chain cannot add in place
  std::array<Normed, 3> normed;  // what a norm gives the next projections, in up to every Scalar
  std::span<float> gate;         // the FFN's gate projection, where it has a launch of its own
  std::span<float> projected;    // what the mixer reads
  std::span<float> heads;        // DeltaNet's output before its gated norm
  std::span<float> mixed;        // what the mixer's or the FFN's last projection reads
  std::span<float> branch;       // and what it gives the residual
  std::span<uint16_t> queries, pool_write_scratch;
  std::span<float> scratch;  // of attention, GEMMs and DeltaNet, none of which keeps anything in it
  std::span<uint64_t> sample_scratch;
  std::span<uint64_t> chain_arrivals;
  std::span<std::byte> chain_workspace;

  struct OfExperts {
    std::span<int32_t> chosen;  // every layer's, so that what a pass has read can be counted
    std::span<float> shares, shared_share, scratch;
    std::span<float> gate, mixed;     // as above, for each choice
    std::span<float> shared, routed;  // the results of both kinds of expert, before they are added
  } experts;

  std::span<std::byte> attention_workspace;
};

class State {
 public:
  // For positions below `limit`, and passes of up to `pass` tokens of one sequence.
  State(Device& device, const Model& model, const Cell& cell, int limit, int pass);

  // Every sequence at the end of a seeded context; or empty, before its prompt.
  void rewind_to_context();
  void rewind_to_start();

  void set_position(int sequence, int32_t position);

  // `index` counts the model's DeltaNet layers.
  [[nodiscard]] float* recurrent_state(int index, int sequence) const;
  // What a step's call may leave to later ones (kernels/chain/deferred_delta.hpp).
  [[nodiscard]] float* deferred_updates(const DeltaNet& net) const;

  const Cell cell;
  const int limit;
  std::optional<PagedCache> global_cache, local_cache;
  std::span<int32_t> positions;  // of each sequence's next token
  std::span<int32_t> tokens;     // each sequence's next token
  std::span<int32_t> prompt;     // the tokens of one pass
  std::span<float> logits;       // [sequence][vocabulary]
  Activations activations;

 private:
  void allocate_activations(int rows, int pass);
  void allocate_for_experts(int rows);

  Device& device_;
  const Model& model_;
  Arena arena_;
  int64_t sequence_state_ = 0;  // floats, of one DeltaNet layer
  std::span<float> recurrent_, deferred_;
  bool caches_seeded_ = false;
};

// The fixed token that stands at a place in a seeded prompt.
int32_t seeded_token(const Model& model, int sequence, int position);

// Before anything is allocated: throws OutOfMemory, with what is needed, unless the weights and the
// cell's KV cache fit.
void require_room_for(const Device& device, const Model& model, const Cell& cell);

}  // namespace abba::decode
