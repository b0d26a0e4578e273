#pragma once

// What variants.cmake has no room for: where the tensor-core variants apply. These are inline, so
// that a production build links only the kernels that its own variants name.

#include "kernels/chain/chain.hpp"
#include "kernels/formats/tile.hpp"
#include "kernels/gemv/unpacked.hpp"
#include "variants/call.hpp"

namespace abba::cpu {

// The experts' GEMVs get their kernel as an argument, so that their fingerprints cover its code for
// one encoding alone.
inline void strips_by_choice(const ExpertGemv& gemv, Queue queue, int strip) {
  multiply_by_choice(gemv, queue, {gemv_strips, strip});
}
inline void strips_by_expert(const ExpertGemv& gemv, Queue queue, int strip) {
  multiply_by_expert(gemv, queue, {gemv_strips, strip});
}
inline void unpacked_by_expert(const ExpertGemv& gemv, Queue queue, int rows) {
  multiply_by_expert(gemv, queue, {gemv_unpacked, rows});
}
inline void ternary_by_choice(const ExpertGemv& gemv, Queue queue, int window) {
  multiply_by_choice(gemv, queue, {ternary_staged, window});
}
inline void ternary_by_expert(const ExpertGemv& gemv, Queue queue, int window) {
  multiply_by_expert(gemv, queue, {ternary_staged, window});
}

}  // namespace abba::cpu

#ifdef ABBA_HAS_CUDA

namespace abba::cuda {

inline bool fits_any_batch(Gemv gemv, const Capabilities& device,
                           int64_t (*shared_bytes)(const Gemv&, int), int size) {
  gemv.rows = kMaxRows;
  return shared_bytes(gemv, size) <= device.shared_bytes;
}

inline bool direct_fits(const Gemv& gemv, const Capabilities& device, int tiles) {
  return (tiles > 1 || !gemv.gated()) &&
         fits_any_batch(gemv, device, tiled_direct_shared_bytes, tiles);
}

inline bool bulk_fits(const Gemv& gemv, const Capabilities& device, int tiles) {
  return device.architecture >= 90 && (tiles > 1 || !gemv.gated()) &&
         fits_any_batch(gemv, device, tiled_bulk_shared_bytes, tiles);
}

// Only where a round more would need more stages; otherwise it is `bulk`.
inline bool ring_fits(const Gemv& gemv, const Capabilities& device, int rounds) {
  return device.architecture >= 90 &&
         fits_any_batch(gemv, device, tiled_ring_shared_bytes, rounds) &&
         tiled_ring_shared_bytes(gemv, rounds) < tiled_ring_shared_bytes(gemv, rounds + 1);
}

inline bool resident_fits(const Gemv& gemv, const Capabilities& device, int stages) {
  return tiled_resident_shared_bytes(gemv, device.multiprocessors, stages) <= device.shared_bytes;
}

inline bool dense_tensor_fits(const Gemv& gemv, const Capabilities& device, int warps) {
  return gemv.x.type == scalar_of(gemv.weights.encoding) &&
         fits_any_batch(gemv, device, dense_tensor_shared_bytes, warps);
}

inline bool expert_tiles_fit(const ExpertGemv& gemv, const Capabilities& device, bool bulk) {
  return gemv.outputs() % tile::kRows == 0 &&
         expert_tiles_shared_bytes(gemv, bulk) <= device.shared_bytes;
}

// Alone, a chained variant is a chain of one link, or else the kernel whose bits it has.

inline bool gemv_chains(const Gemv& gemv, const Capabilities& device) {
  Link link{.gemv = gemv};
  link.gemv.rows = 1;
  return can_chain({&link, 1}, device) && direct_fits(gemv, device, 2);
}

inline void chained_gemv(const Gemv& gemv, Queue queue) {
  const Link link{.gemv = gemv};
  if (gemv.rows == 1) return run_chain({&link, 1}, nullptr, queue);
  if (!try_lone_batch(gemv, queue)) tiled_direct(gemv, queue, 2);
}

// A GEMV that chains reads 16-bit values.
inline bool norm_chains(const Norm& norm, const Capabilities& device) {
  const Gemv reader{.weights = {Encoding::pq2_0, Order::tiles, tile::kRows, kMaxChainedNorm}};
  return norm.width <= kMaxChainedNorm && gemv_chains(reader, device) && norm.y.type != Scalar::f32;
}

}  // namespace abba::cuda

#endif
