// Every variant: its name, its numerics class, its kernel and parameter, and where it applies.
// Where it applies never depends on the number of rows, so one plan serves any batch and a prompt.
// A production build keeps some of the .add() calls, by their text (cmake/abba-table.cmake).

#include "variants/catalogue.hpp"

#include "kernels/chain/chain.hpp"
#include "kernels/layout/tiles.hpp"

namespace abba {
namespace {

using Catalogue = std::vector<Variant>;
using GemvTest = Family<Gemv>::Applies;

bool is_ternary(const Gemv& gemv, const Capabilities& /*device*/) {
  return gemv.weights.encoding == Encoding::pq2_0;
}

bool is_dense_or_affine(const Gemv& gemv, const Capabilities& /*device*/) {
  return is_dense(gemv.weights.encoding) || is_affine(gemv.weights.encoding);
}

GemvTest wider_than(int cols) {
  return [=](const Gemv& gemv, const Capabilities&) { return gemv.weights.cols > cols; };
}

bool has_packed_output(const Translate& translate, const Capabilities& /*device*/) {
  return is_contiguous(translate, translate.out_layout);
}

void add_cpu(Catalogue& all) {
  Family<Gemv>(all, "gemv/ternary_cpu.cpp", is_ternary)
      .add("full", "simd", cpu::ternary_staged, "window", 1 << 30)
      .add("chunked-256", "simd", cpu::ternary_staged, "window", 256, wider_than(256))
      .add("chunked-2048", "simd", cpu::ternary_staged, "window", 2048, wider_than(2048))
      .add("chunked-4096", "simd", cpu::ternary_staged, "window", 4096, wider_than(4096))
      .add("chunked-8704", "simd", cpu::ternary_staged, "window", 8704, wider_than(8704));
#ifdef __x86_64__
  const auto looks_up = [](const Gemv& gemv, const Capabilities& device) {
    return device.avx512 && is_ternary(gemv, device);
  };
  Family<Gemv>(all, "gemv/ternary_lookup_cpu.cpp", looks_up, Order::panels)
      .add("lookup-2", "lookup", cpu::ternary_lookup, "panels", 2)
      .add("lookup-4", "lookup", cpu::ternary_lookup, "panels", 4);
  Family<Gemv>(all, "gemv/ternary_digits_cpu.cpp", is_ternary, Order::panels)
      .add("digits-2", "digits", cpu::ternary_digits, "panels", 2)
      .add("digits-4", "digits", cpu::ternary_digits, "panels", 4);
#endif
  Family<Gemv>(all, "gemv/strips_cpu.cpp", is_dense_or_affine)
      .add("strip-2", "simd", cpu::gemv_strips, "strip", 2)
      .add("strip-4", "simd", cpu::gemv_strips, "strip", 4);
  Family<Norm>(all, "norm/norm_cpu.cpp")
      .add("tree-256", "tree-256", cpu::norm_tree, "leaves", 256)
      .add("tree-1024", "tree-1024", cpu::norm_tree, "leaves", 1024)
      .add("tree-1024-on-256", "tree-1024", cpu::norm_folded_tree);
  Family<GatedNorm>(all, "norm/norm_cpu.cpp")
      .add("serial", "simd", cpu::gated_norm_serial)
      .add("threaded", "simd", cpu::gated_norm_threaded);
  Family<Embed>(all, "embed/embed_cpu.cpp")
      .add("serial", "exact", cpu::embed_serial)
      .add("threaded", "exact", cpu::embed_threaded);
  Family<Translate>(all, "translate/translate_cpu.cpp")
      .add("flat", "exact", cpu::translate_flat, has_packed_output)
      .add("strided", "exact", cpu::translate_strided);
  Family<PoolWrite>(all, "pool_write/pool_write_cpu.cpp")
      .add("fused", "simd", cpu::pool_write_fused)
      .add("split", "simd", cpu::pool_write_split);
  Family<Attention>(all, "attention/attention_cpu.cpp")
      .add("by-head", "simd", cpu::attention_by_head)
      .add("by-group", "simd", cpu::attention_by_group);
  Family<Attention>(all, "attention/runs_cpu.cpp")
      .add("runs-64", "runs-64", cpu::attention_runs, "splits", 64);
  Family<DeltaNet>(all, "delta_net/delta_net_cpu.cpp")
      .add("panel-8", "simd", cpu::delta_net_panels, "panel", 8)
      .add("panel-32", "simd", cpu::delta_net_panels, "panel", 32);
  Family<Sample>(all, "sample/sample_cpu.cpp")
      .add("parts-1", "exact", cpu::sample_parts, "parts", 1)
      .add("parts-64", "exact", cpu::sample_parts, "parts", 64);
}

#ifdef ABBA_HAS_CUDA

GemvTest at_most(int cols) {
  return [=](const Gemv& gemv, const Capabilities&) { return gemv.weights.cols <= cols; };
}

bool has_tiles(const Gemv& gemv, const Capabilities& /*device*/) {
  return tile::exists_for(gemv.weights.encoding);
}

bool has_tiled_table(const Embed& embed, const Capabilities& /*device*/) {
  return tile::exists_for(embed.table.encoding);
}

bool is_16_bit(const Gemv& gemv, const Capabilities& /*device*/) {
  return is_dense(gemv.weights.encoding) && gemv.x.type != Scalar::f32 &&
         gemv.x.type == scalar_of(gemv.weights.encoding);
}

bool fits(Gemv gemv, const Capabilities& device, int64_t (*shared_bytes)(const Gemv&, int),
          int size) {
  gemv.rows = kMaxRows;
  return shared_bytes(gemv, size) <= device.shared_bytes;
}

GemvTest direct(int tiles) {
  return [=](const Gemv& gemv, const Capabilities& device) {
    return (tiles > 1 || !gemv.gated()) &&
           fits(gemv, device, cuda::tiled_direct_shared_bytes, tiles);
  };
}

GemvTest bulk(int tiles) {
  return [=](const Gemv& gemv, const Capabilities& device) {
    return device.architecture >= 90 && (tiles > 1 || !gemv.gated()) &&
           fits(gemv, device, cuda::tiled_bulk_shared_bytes, tiles);
  };
}

// Only where a round more would need more room; otherwise it is `bulk`.
GemvTest ring(int rounds) {
  return [=](const Gemv& gemv, const Capabilities& device) {
    return device.architecture >= 90 && fits(gemv, device, cuda::tiled_ring_shared_bytes, rounds) &&
           cuda::tiled_ring_shared_bytes(gemv, rounds) <
               cuda::tiled_ring_shared_bytes(gemv, rounds + 1);
  };
}

GemvTest dense_rings(int warps) {
  return [=](const Gemv& gemv, const Capabilities& device) {
    return fits(gemv, device, cuda::dense_tensor_shared_bytes, warps);
  };
}

// Alone, a chained variant is a chain of one link, or else the kernel whose bits it has.

bool gemv_chains(const Gemv& gemv, const Capabilities& device) {
  Link link{.gemv = gemv};
  link.gemv.rows = 1;
  return cuda::can_chain({&link, 1}, device) && direct(2)(gemv, device);
}

void chained_gemv(const Gemv& gemv, Queue queue) {
  const Link link{.gemv = gemv};
  gemv.rows == 1 ? cuda::run_chain({&link, 1}, nullptr, queue) : cuda::tiled_direct(gemv, queue, 2);
}

// Only quantized GEMVs chain: a ternary one reads f16, and an affine one is given group sums.
bool norm_chains(const Norm& norm, const Capabilities& device) {
  const Gemv reader{.weights = {Encoding::pq2_0, Order::tiles, tile::kRows, kMaxChainedNorm}};
  return norm.width <= kMaxChainedNorm && gemv_chains(reader, device) &&
         (norm.y.type == Scalar::f16 || norm.group_sums != nullptr);
}

bool has_whole_slices(const Attention& attention, const Capabilities& /*device*/) {
  return attention.pool.head_dim % 64 == 0;
}

void add_cuda(Catalogue& all) {
  Family<Gemv>(all, "gemv/ternary_staged.cu", is_ternary)
      .add("full", "scalar", cuda::ternary_staged, "window", kFullStaging, at_most(kFullStaging))
      .add("small-k", "scalar", cuda::ternary_staged, "window", kSmallStaging,
           at_most(kSmallStaging))
      .add("chunked-2048", "scalar", cuda::ternary_staged, "window", 2048, wider_than(2048))
      .add("chunked-4096", "scalar", cuda::ternary_staged, "window", 4096, wider_than(8192))
      .add("chunked-8704", "scalar", cuda::ternary_staged, "window", 8704, wider_than(8704))
      .add("pipelined-2048", "scalar", cuda::ternary_pipelined, "window", 2048, wider_than(2048));
  Family<Gemv>(all, "gemv/tiled.cu", has_tiles, Order::tiles)
      .add("tensor-1", "tensor", cuda::tiled_direct, "tiles", 1, direct(1))
      .add("tensor-2", "tensor", cuda::tiled_direct, "tiles", 2, direct(2))
      .add("tensor-4", "tensor", cuda::tiled_direct, "tiles", 4, direct(4))
      .add("tensor-bulk-1", "tensor", cuda::tiled_bulk, "tiles", 1, bulk(1))
      .add("tensor-bulk-2", "tensor", cuda::tiled_bulk, "tiles", 2, bulk(2))
      .add("tensor-ring-1", "tensor", cuda::tiled_ring, "rounds", 1, ring(1))
      .add("tensor-ring-2", "tensor", cuda::tiled_ring, "rounds", 2, ring(2));
  Family<Gemv>(all, "chain/chain.cu gemv/tiled.cu", has_tiles, Order::tiles)
      .add("tensor-chained", "tensor", chained_gemv, gemv_chains);
  Family<Gemv>(all, "gemv/strips.cu", is_dense_or_affine)
      .add("strip-2", "scalar", cuda::gemv_strips, "strip", 2)
      .add("strip-4", "scalar", cuda::gemv_strips, "strip", 4);
  Family<Gemv>(all, "gemv/dense_tensor.cu", is_16_bit)
      .add("tensor-warps-4", "tensor", cuda::dense_tensor, "warps", 4, dense_rings(4))
      .add("tensor-warps-8", "tensor", cuda::dense_tensor, "warps", 8, dense_rings(8))
      .add("tensor-warps-16", "tensor", cuda::dense_tensor, "warps", 16, dense_rings(16));
  Family<Norm>(all, "norm/norm.cu")
      .add("tree-256", "tree-256", cuda::norm_tree, "threads", 256)
      .add("tree-1024", "tree-1024", cuda::norm_tree, "threads", 1024)
      .add("tree-1024-on-256", "tree-1024", cuda::norm_folded_tree);
  Family<Norm>(all, "chain/chain.cu norm/norm.cu", norm_chains)
      .add("tree-1024-chained", "tree-1024", cuda::norm_tree, "threads", 1024);
  Family<GatedNorm>(all, "norm/gated_norm.cu")
      .add("threads-256", "warp", cuda::gated_norm, "threads", 256)
      .add("threads-1024", "warp", cuda::gated_norm, "threads", 1024);
  Family<Embed>(all, "embed/embed.cu")
      .add("threads-256", "exact", cuda::embed_rows, "threads", 256)
      .add("threads-1024", "exact", cuda::embed_rows, "threads", 1024);
  Family<Embed>(all, "embed/embed.cu", has_tiled_table, Order::tiles)
      .add("tiles-256", "exact", cuda::embed_rows, "threads", 256);
  Family<Translate>(all, "translate/translate.cu")
      .add("flat", "exact", cuda::translate_flat, has_packed_output)
      .add("strided", "exact", cuda::translate_strided);
  Family<PoolWrite>(all, "pool_write/pool_write.cu")
      .add("fused", "block", cuda::pool_write_fused)
      .add("split", "block", cuda::pool_write_split);
  Family<Attention>(all, "attention/scalar.cu attention/merge.cu")
      .add("scalar-16", "scalar-16", cuda::attention_scalar, "splits", 16)
      .add("scalar-64", "scalar-64", cuda::attention_scalar, "splits", 64);
  Family<Attention>(all, "attention/tensor.cu attention/merge.cu", has_whole_slices)
      .add("tensor-64", "tensor-64", cuda::attention_tensor, "splits", 64)
      .add("tensor-64-ahead", "tensor-64", cuda::attention_tensor_ahead, "splits", 64);
  Family<DeltaNet>(all, "delta_net/delta_net.cu")
      .add("registers-56", "sliced", cuda::delta_net_sliced, "registers", 56)
      .add("registers-128", "sliced", cuda::delta_net_sliced, "registers", 128);
  Family<Sample>(all, "sample/sample.cu")
      .add("parts-1", "exact", cuda::sample_parts, "parts", 1)
      .add("parts-64", "exact", cuda::sample_parts, "parts", 64);
}

#endif

}  // namespace

std::vector<Variant> make_catalogue() {
  Catalogue all;
  add_cpu(all);
#ifdef ABBA_HAS_CUDA
  add_cuda(all);
#endif
  return all;
}

}  // namespace abba
