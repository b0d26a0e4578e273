# Every variant. The catalogue, the defaults and a production build's subset all follow from this
# list; cmake/abba-catalogue.cmake says what its commands take.
#
# Where a variant applies never depends on the number of rows, so one plan serves any batch and a
# prompt. The conditions are C++, and the longer ones are in conditions.hpp.

abba_call(Norm rms add_rms add_rms_h)
abba_call(GatedNorm gated_rms)
abba_call(Embed embed_rows)
abba_call(Translate translate)
abba_call(PoolWrite pool_write)
abba_call(Attention attention)
abba_call(DeltaNet delta_net)
abba_call(Sample sample)
abba_call(Route route)
abba_call(ExpertGemv expert_gemv)

set(wider "call.weights.cols > value")
set(packed "is_contiguous(call, call.out_layout)")

# ---- CPU

# A panel of rows goes through all of x, or a window of it, at a time.
abba_kernel(cpu Gemv ternary_staged SOURCES gemv/ternary_cpu.cpp KINDS ternary PARAMETER window)
abba_variant(full simd 1073741824)
abba_variant(chunked-256 simd 256 WHERE ${wider})
abba_variant(chunked-2048 simd 2048 WHERE ${wider})
abba_variant(chunked-4096 simd 4096 WHERE ${wider})
abba_variant(chunked-8704 simd 8704 WHERE ${wider})
# One vector holds the 16 possible sums of a pair of columns, and 16 rows pick from it at once.
abba_kernel(cpu Gemv ternary_lookup SOURCES gemv/ternary_lookup_cpu.cpp KINDS ternary ORDER panels
            PARAMETER panels IF_DEFINED __x86_64__ WHERE device.avx512)
abba_variant(lookup-2 lookup 2)
abba_variant(lookup-4 lookup 4)
# The same for AVX2, with each sum as 7-bit digits. x is not quantized: a block takes as many digits
# as its values need, so the time can double where they differ by a factor of over 2^14.
abba_kernel(cpu Gemv ternary_digits SOURCES gemv/ternary_digits_cpu.cpp KINDS ternary ORDER panels
            PARAMETER panels IF_DEFINED __x86_64__)
abba_variant(digits-2 digits 2)
abba_variant(digits-4 digits 4)
abba_kernel(cpu Gemv gemv_strips SOURCES gemv/strips_cpu.cpp KINDS dense affine block
            PARAMETER strip)
abba_variant(strip-2 simd 2)
abba_variant(strip-4 simd 4)
# Each weight is unpacked once for so many rows of x.
set(unpacked SOURCES gemv/unpacked_cpu.cpp gemv/strips_cpu.cpp KINDS dense block PARAMETER rows
    WHERE "call.weights.cols % kUnpackedColumns == 0" ROWS 3 kMaxRows)
abba_kernel(cpu Gemv gemv_unpacked ${unpacked} CODE gemv_unpacked gemv_strips)
abba_variant(unpacked-32 simd 32)
abba_variant(unpacked-64 simd 64)
abba_default(cpu Gemv unpacked-64 WHERE "call.rows > 4")
abba_default(cpu Gemv lookup-4 digits-2 strip-4 full)
abba_former_default(cpu Gemv lookup-4 full)
abba_plain(cpu Gemv full)

abba_kernel(cpu Norm norm_tree SOURCES norm/norm_cpu.cpp PARAMETER leaves)
abba_variant(tree-256 tree-256 256)
abba_variant(tree-1024 tree-1024 1024)
abba_kernel(cpu Norm norm_folded_tree SOURCES norm/norm_cpu.cpp)
abba_variant(tree-1024-on-256 tree-1024)
abba_default(cpu Norm tree-256)
abba_plain(cpu Norm tree-1024)

abba_kernel(cpu GatedNorm gated_norm_serial SOURCES norm/norm_cpu.cpp)
abba_variant(serial simd)
abba_kernel(cpu GatedNorm gated_norm_threaded SOURCES norm/norm_cpu.cpp)
abba_variant(threaded simd)
abba_default(cpu GatedNorm serial)

abba_kernel(cpu Embed embed_serial SOURCES embed/embed_cpu.cpp KINDS dense affine ternary block)
abba_variant(serial exact)
abba_kernel(cpu Embed embed_threaded SOURCES embed/embed_cpu.cpp KINDS dense affine ternary block)
abba_variant(threaded exact)
abba_default(cpu Embed serial)

abba_kernel(cpu Translate translate_flat SOURCES translate/translate_cpu.cpp WHERE ${packed})
abba_variant(flat exact)
abba_kernel(cpu Translate translate_strided SOURCES translate/translate_cpu.cpp)
abba_variant(strided exact)
abba_default(cpu Translate strided)
abba_plain(cpu Translate flat)

abba_kernel(cpu PoolWrite pool_write_fused SOURCES pool_write/pool_write_cpu.cpp)
abba_variant(fused simd)
abba_kernel(cpu PoolWrite pool_write_split SOURCES pool_write/pool_write_cpu.cpp)
abba_variant(split simd)
abba_default(cpu PoolWrite fused)
abba_plain(cpu PoolWrite split)

abba_kernel(cpu Attention attention_by_head SOURCES attention/attention_cpu.cpp)
abba_variant(by-head simd)
abba_kernel(cpu Attention attention_by_group SOURCES attention/attention_cpu.cpp)
abba_variant(by-group simd)
# Cuts a row's keys into at most so many runs, and merges them in a fixed order.
abba_kernel(cpu Attention attention_runs SOURCES attention/runs_cpu.cpp PARAMETER splits)
abba_variant(runs-64 runs-64 64)
abba_default(cpu Attention runs-64)

abba_kernel(cpu DeltaNet delta_net_panels SOURCES delta_net/delta_net_cpu.cpp PARAMETER panel)
abba_variant(panel-8 simd 8)
abba_variant(panel-32 simd 32)
abba_default(cpu DeltaNet panel-32)

abba_kernel(cpu Sample sample_parts SOURCES sample/sample_cpu.cpp PARAMETER parts)
abba_variant(parts-1 exact 1)
abba_variant(parts-64 exact 64)
abba_default(cpu Sample parts-1)

abba_kernel(cpu Route route_serial SOURCES experts/route_cpu.cpp)
abba_variant(serial simd)
abba_kernel(cpu Route route_threaded SOURCES experts/route_cpu.cpp)
abba_variant(threaded simd)
abba_default(cpu Route threaded)

# By choice, all threads work on one expert at a time; by expert, each has its own.
set(strips SOURCES experts/gemv_cpu.cpp gemv/strips_cpu.cpp KINDS dense affine block PARAMETER strip)
set(staged SOURCES experts/gemv_cpu.cpp gemv/ternary_cpu.cpp KINDS ternary PARAMETER window)
abba_kernel(cpu ExpertGemv strips_by_choice ${strips} CODE multiply_by_choice gemv_strips)
abba_variant(strips-by-choice simd 4)
abba_kernel(cpu ExpertGemv strips_by_expert ${strips} CODE multiply_by_expert gemv_strips)
abba_variant(strips-by-expert simd 4)
abba_kernel(cpu ExpertGemv ternary_by_choice ${staged} CODE multiply_by_choice ternary_staged)
abba_variant(full-by-choice simd 1073741824)
abba_kernel(cpu ExpertGemv ternary_by_expert ${staged} CODE multiply_by_expert ternary_staged)
abba_variant(full-by-expert simd 1073741824)
abba_kernel(cpu ExpertGemv unpacked_by_expert SOURCES experts/gemv_cpu.cpp ${unpacked}
            CODE multiply_by_expert gemv_unpacked gemv_strips)
abba_variant(unpacked-by-expert simd 64)
abba_default(cpu ExpertGemv unpacked-by-expert WHERE "call.rows > 4")
abba_default(cpu ExpertGemv strips-by-choice full-by-choice)

# ---- CUDA

set(tiled KINDS ternary affine block ORDER tiles)
# A tune leaves a kernel out at rows where it is many times slower than the default.
set(scalar_rows ROWS 1 16)
set(gemv_rows ROWS 1 64)
set(decode_rows ROWS 1 256)

# All of x in shared memory, or a window of it; pipelined, the next one is copied meanwhile.
abba_kernel(cuda Gemv ternary_staged SOURCES gemv/ternary_staged.cu KINDS ternary PARAMETER window
            ${scalar_rows})
abba_variant(full scalar kFullStaging WHERE "call.weights.cols <= value" SKIPPED_BY_DEFAULT)
abba_variant(small-k scalar kSmallStaging WHERE "call.weights.cols <= value" SKIPPED_BY_DEFAULT)
abba_variant(chunked-2048 scalar 2048 WHERE ${wider} SKIPPED_BY_DEFAULT)
abba_variant(chunked-4096 scalar 4096 WHERE "call.weights.cols > 8192" SKIPPED_BY_DEFAULT)
abba_variant(chunked-8704 scalar 8704 WHERE ${wider} SKIPPED_BY_DEFAULT)
abba_kernel(cuda Gemv ternary_pipelined SOURCES gemv/ternary_staged.cu KINDS ternary
            PARAMETER window ${scalar_rows})
abba_variant(pipelined-2048 scalar 2048 WHERE ${wider} SKIPPED_BY_DEFAULT)
# So many tiles of 16 rows a block: in registers, or by bulk copies in shared memory. A ring has
# room for only so many chunks a warp, so that more blocks of a long row fit on an SM.
abba_kernel(cuda Gemv tiled_direct SOURCES gemv/tiled.cu ${tiled} PARAMETER tiles
            WHERE "direct_fits(call, device, value)" ${gemv_rows})
abba_variant(tensor-1 tensor 1)
abba_variant(tensor-2 tensor 2)
abba_variant(tensor-4 tensor 4)
abba_kernel(cuda Gemv tiled_bulk SOURCES gemv/tiled.cu ${tiled} PARAMETER tiles
            WHERE "bulk_fits(call, device, value)" ${gemv_rows})
abba_variant(tensor-bulk-1 tensor 1)
abba_variant(tensor-bulk-2 tensor 2)
abba_kernel(cuda Gemv tiled_ring SOURCES gemv/tiled.cu ${tiled} PARAMETER rounds
            WHERE "ring_fits(call, device, value)" ${gemv_rows})
abba_variant(tensor-ring-1 tensor 1)
abba_variant(tensor-ring-2 tensor 2)
# A layer's links poll one another's data, for up to 8 rows, where an SM's shared memory holds their
# ring. Any others of one row wait at a barrier, and of more it runs as tensor-2.
abba_kernel(cuda Gemv chained_gemv CHAINED
            CODE run_chain run_polled_chain run_batch_chain try_lone_batch tiled_direct
            SOURCES chain/chain.cu chain/polled/kernel.cu chain/polled/batch.cu gemv/tiled.cu ${tiled}
            WHERE "gemv_chains(call, device)" ${gemv_rows})
abba_variant(tensor-chained tensor)
# A block an SM keeps 8 rows of x in registers, with so many stages of weights on their way.
abba_kernel(cuda Gemv tiled_resident SOURCES gemv/resident.cu KINDS ternary ORDER tiles
            PARAMETER stages WHERE "resident_fits(call, device, value)" ${gemv_rows})
abba_variant(tensor-resident-2 tensor 2)
abba_variant(tensor-resident-4 tensor 4)
abba_kernel(cuda Gemv gemv_strips SOURCES gemv/strips.cu KINDS dense affine block PARAMETER strip
            ${scalar_rows})
abba_variant(strip-2 scalar 2)
abba_variant(strip-4 scalar 4)
# So many warps share a tile, straight from the model's own order.
abba_kernel(cuda Gemv dense_tensor SOURCES gemv/dense_tensor.cu KINDS dense
            FORMATS "format.block_bytes == 2" PARAMETER warps
            WHERE "dense_tensor_fits(call, device, value)" ${gemv_rows})
abba_variant(tensor-warps-4 tensor 4)
abba_variant(tensor-warps-8 tensor 8)
abba_variant(tensor-warps-16 tensor 16)
# The last blocks prefetch the next GEMV's weights. Its copy is known to assemble only for sm_90.
abba_kernel(cuda Gemv dense_tensor_ahead SOURCES gemv/dense_tensor.cu KINDS dense
            FORMATS "format.block_bytes == 2" PARAMETER megabytes
            WHERE "device.architecture == 90 && dense_tensor_fits(call, device, 16)" ${gemv_rows})
abba_variant(tensor-ahead-8 tensor 8)
# Whole rows of weights go through a chain's ring. Where there can be no chain, it is tensor-warps-16.
abba_kernel(cuda Gemv dense_tensor CHAINED CODE run_dense_chain dense_tensor KINDS dense
            SOURCES chain/chain.cu chain/polled/dense.cu gemv/dense_tensor.cu
            FORMATS "format.block_bytes == 2" PARAMETER warps ROWS 1 1
            WHERE "device.architecture >= 90 && dense_tensor_fits(call, device, value)")
abba_variant(tensor-rows-chained tensor 16)

# GEMMs. A number is a block's weight rows, and after an x its rows of x.
set(gemm_rows ROWS cuda::kGemmRows kMaxRows)
set(wgmma CODE pack_for_gemm wgmma_gemm)
set(mma CODE pack_for_gemm mma_gemm)
set(wgmma_sources SOURCES gemm/pack.cu gemm/wgmma.cu)
set(mma_sources SOURCES gemm/pack.cu gemm/mma.cu)
set(tiles_wgmma ${wgmma} tiled_direct ${wgmma_sources} gemv/tiled.cu ${tiled}
    WHERE "device.wgmma && few_rows_fit(call, device)")
abba_kernel(cuda Gemv tiles_wgmma ${tiles_wgmma} PARAMETER weight_rows ${gemm_rows})
abba_variant(gemm-64 tensor 64)
abba_variant(gemm-128 tensor 128)
abba_variant(gemm-192 tensor 192 WHERE "gemm_fits(call, device, {value})")
abba_kernel(cuda Gemv tiles_wgmma_from ${tiles_wgmma} PARAMETER rows ROWS 9 16)
abba_variant(gemm-64-from-9 tensor 9)
abba_kernel(cuda Gemv tiles_mma ${mma} tiled_direct ${mma_sources} gemv/tiled.cu ${tiled}
            PARAMETER weight_rows ${gemm_rows}
            WHERE "few_rows_fit(call, device) && gemm_fits(call, device, {value})")
abba_variant(gemm-mma-64 tensor 64)
abba_variant(gemm-mma-128 tensor 128)
abba_kernel(cuda Gemv tiles_mma_short ${mma} tiled_direct ${mma_sources} gemv/tiled.cu ${tiled}
            PARAMETER weight_rows ROWS 9 64
            WHERE "few_rows_fit(call, device) && gemm_fits(call, device, short_tiles(value))")
abba_variant(gemm-mma-64x16 tensor 64)
abba_variant(gemm-mma-128x16 tensor 128)
set(sixteen_bit KINDS dense FORMATS "format.block_bytes == 2")
set(dense_wgmma ${wgmma} dense_tensor ${wgmma_sources} gemv/dense_tensor.cu ${sixteen_bit}
    WHERE "device.wgmma && dense_tensor_fits(call, device, 8)")
abba_kernel(cuda Gemv dense_wgmma ${dense_wgmma} PARAMETER weight_rows ${gemm_rows})
abba_variant(gemm-64x64 tensor 64)
abba_variant(gemm-128x64 tensor 128)
abba_variant(gemm-192x64 tensor 192)
abba_kernel(cuda Gemv dense_wgmma_from ${dense_wgmma} PARAMETER rows ROWS 9 16)
abba_variant(gemm-64x64-from-9 tensor 9)
abba_kernel(cuda Gemv dense_wgmma_wide ${dense_wgmma} PARAMETER stages ROWS 65 kMaxRows)
abba_variant(gemm-128x192 tensor 4)
abba_variant(gemm-128x192-stages-3 tensor 3)
abba_kernel(cuda Gemv dense_mma_square ${mma} dense_tensor ${mma_sources} gemv/dense_tensor.cu
            ${sixteen_bit} PARAMETER rows ${gemm_rows} WHERE "dense_tensor_fits(call, device, 8)")
abba_variant(gemm-mma-64x64 tensor 64)
abba_variant(gemm-mma-128x128 tensor 128 WHERE "gemm_fits(call, device, {value, 2})")

abba_default(cuda Gemv gemm-128x192 WHERE "call.rows > 128 && fills_a_card(call, 128, 192)")
abba_default(cuda Gemv gemm-192 WHERE "fills_a_card(call, 192, 64)")
abba_default(cuda Gemv gemm-128x64 WHERE "fills_a_card(call, 128, 64)")
abba_default(cuda Gemv gemm-64 gemm-64x64 WHERE "call.rows > 16")
abba_default(cuda Gemv gemm-mma-128x128 WHERE "call.rows > 64 && fills_a_card(call, 128, 128)")
abba_default(cuda Gemv gemm-mma-128 WHERE "fills_a_card(call, 128, 64)")
abba_default(cuda Gemv gemm-mma-64 gemm-mma-64x64 gemm-mma-128x16 gemm-mma-64x16
             WHERE "call.rows > 16")
abba_default(cuda Gemv tensor-chained tensor-bulk-1 tensor-bulk-2 tensor-1 WHERE "call.rows <= 1")
abba_default(cuda Gemv tensor-rows-chained WHERE "call.rows == 1")
abba_default(cuda Gemv tensor-chained WHERE "call.rows <= 8")
abba_default(cuda Gemv tensor-resident-2
             WHERE "call.rows > 1 && call.rows <= 8 && call.weights.cols >= 4096")
# With many rows the traffic is in x, which more tiles a block share.
abba_default(cuda Gemv tensor-2 tensor-1 tensor-warps-16 tensor-warps-8 strip-2)
abba_plain(cuda Gemv full)

# So many threads a row; the folded tree has the sum order of 1,024 on 256.
abba_kernel(cuda Norm norm_tree SOURCES norm/norm.cu PARAMETER threads)
abba_variant(tree-256 tree-256 256)
abba_variant(tree-1024 tree-1024 1024)
abba_kernel(cuda Norm norm_folded_tree SOURCES norm/norm.cu)
abba_variant(tree-1024-on-256 tree-1024)
# In a chain, its code is covered by the fingerprint of the GEMV that it feeds.
abba_kernel(cuda Norm norm_tree CHAINED SOURCES norm/norm.cu chain/chain.cu gemv/tiled.cu
            PARAMETER threads WHERE "norm_chains(call, device)")
abba_variant(tree-1024-chained tree-1024 1024)
abba_default(cuda Norm tree-1024-chained WHERE "call.rows <= 8")
abba_default(cuda Norm tree-1024)
abba_plain(cuda Norm tree-1024)

abba_kernel(cuda GatedNorm gated_norm SOURCES norm/gated_norm.cu PARAMETER threads)
abba_variant(threads-256 warp 256)
abba_variant(threads-1024 warp 1024)
abba_default(cuda GatedNorm threads-256)
abba_plain(cuda GatedNorm threads-1024)

abba_kernel(cuda Embed embed_rows SOURCES embed/embed.cu KINDS dense affine ternary block
            PARAMETER threads)
abba_variant(threads-256 exact 256)
abba_variant(threads-1024 exact 1024)
abba_kernel(cuda Embed embed_rows SOURCES embed/embed.cu ${tiled} PARAMETER threads)
abba_variant(tiles-256 exact 256)
abba_variant(tiles-64 exact 64)
# In tiles, an embedding shares its memory with a head that is tied to it.
abba_default(cuda Embed tiles-256 threads-256)
abba_plain(cuda Embed threads-1024)

# Flat packs the page table's columns first, and strided walks them.
abba_kernel(cuda Translate translate_flat SOURCES translate/translate.cu WHERE ${packed})
abba_variant(flat exact)
abba_kernel(cuda Translate translate_strided SOURCES translate/translate.cu)
abba_variant(strided exact)
abba_default(cuda Translate strided)
abba_plain(cuda Translate flat)

# One kernel with a block a head, three kernels, or one with a warp a head.
abba_kernel(cuda PoolWrite pool_write_fused SOURCES pool_write/pool_write.cu)
abba_variant(fused block)
abba_kernel(cuda PoolWrite pool_write_split SOURCES pool_write/pool_write.cu)
abba_variant(split block)
abba_kernel(cuda PoolWrite pool_write_by_warp SOURCES pool_write/pool_write.cu ROWS 2 kMaxRows)
abba_variant(by-warp block)
# Before a chained attention, it is part of that kernel, and covered by its fingerprint.
abba_kernel(cuda PoolWrite pool_write_fused CHAINED SOURCES pool_write/pool_write.cu ROWS 1 16
            WHERE "device.architecture >= 90")
abba_variant(fused-chained block)
abba_default(cuda PoolWrite by-warp WHERE "call.batch.rows() > 16")
abba_default(cuda PoolWrite fused-chained fused)
abba_plain(cuda PoolWrite split)

# A number is the most runs that a row's keys are cut into. `ahead` prefetches its first keys on a
# guess at the position, which it then checks. In `prompt`, 16 tokens share each read of the keys.
set(tensor_attention SOURCES attention/tensor.cu attention/merge.cu PARAMETER splits
    WHERE "call.pool.head_dim % 64 == 0")
abba_kernel(cuda Attention attention_scalar SOURCES attention/scalar.cu attention/merge.cu
            PARAMETER splits ${scalar_rows})
abba_variant(scalar-16 scalar-16 16 SKIPPED_BY_DEFAULT)
abba_variant(scalar-64 scalar-64 64 SKIPPED_BY_DEFAULT)
abba_kernel(cuda Attention attention_tensor ${tensor_attention} ${decode_rows})
abba_variant(tensor-64 tensor-64 64)
abba_kernel(cuda Attention attention_tensor_ahead ${tensor_attention} ${decode_rows})
abba_variant(tensor-64-ahead tensor-64 64)
# Where chain/attention/ can take the call, it writes the pool and merges its own runs. Otherwise it
# is tensor-64-ahead.
abba_kernel(cuda Attention attention_tensor_ahead CHAINED ROWS 1 16 PARAMETER splits
            CODE run_chained_attention attention_tensor_ahead
            SOURCES chain/attention/kernel.cu attention/tensor.cu attention/merge.cu
            WHERE "device.architecture >= 90 && call.pool.head_dim % 64 == 0")
abba_variant(tensor-64-chained tensor-64 64)
abba_kernel(cuda Attention attention_tensor_prompt ${tensor_attention} SOURCES attention/prompt.cu
            ROWS 16 kMaxRows)
abba_variant(tensor-64-prompt tensor-64 64)
abba_default(cuda Attention tensor-64-prompt WHERE "call.batch.tokens > 1")
abba_default(cuda Attention tensor-64-chained WHERE "call.batch.rows() <= 16")
abba_default(cuda Attention tensor-64-ahead scalar-64)

# With 56 registers a block can share its SM with a chain's. For a prompt, a block takes so many
# columns of a head's state.
abba_kernel(cuda DeltaNet delta_net_sliced SOURCES delta_net/delta_net.cu PARAMETER registers
            ${decode_rows})
abba_variant(registers-56 sliced 56)
abba_variant(registers-128 sliced 128)
# In a decode step it stores the state only once in four tokens. Otherwise it is registers-56.
abba_kernel(cuda DeltaNet delta_net_sliced CHAINED PARAMETER registers ${decode_rows}
            CODE run_deferred_delta_net delta_net_sliced
            SOURCES chain/deferred_delta.cu delta_net/delta_net.cu WHERE "device.architecture >= 90")
abba_variant(registers-56-deferred sliced 56)
abba_kernel(cuda DeltaNet delta_net_columns PARAMETER columns ROWS 8 kMaxRows
            SOURCES delta_net/columns.cu delta_net/delta_net.cu norm/gated_norm.cu)
abba_variant(columns-16 sliced 16)
abba_variant(columns-32 sliced 32)
abba_default(cuda DeltaNet columns-32 WHERE "call.tokens > 1")
abba_default(cuda DeltaNet registers-56-deferred registers-56)

abba_kernel(cuda Sample sample_parts SOURCES sample/sample.cu PARAMETER parts)
abba_variant(parts-1 exact 1)
abba_variant(parts-64 exact 64)
abba_default(cuda Sample parts-64)

# Two kernels, the first with so many threads a block; or one cluster of so many blocks a row.
abba_kernel(cuda Route route_split SOURCES experts/route.cu PARAMETER threads)
abba_variant(split-256 teams 256)
abba_variant(split-512 teams 512)
abba_kernel(cuda Route route_cluster SOURCES experts/route.cu PARAMETER blocks
            WHERE "device.architecture >= 90")
abba_variant(cluster-8 teams 8)
# A smaller part, such as a MIG instance, may have no group of 16 SMs.
abba_variant(cluster-16 teams 16 WHERE "device.architecture == 90 && device.multiprocessors >= 100")
abba_default(cuda Route cluster-16 cluster-8 WHERE "call.rows <= 8")
abba_default(cuda Route split-256)

# A number is a block's warps. Tiles need an expert's rows to be a multiple of 16. The GEMMs first
# sort the rows by expert.
abba_kernel(cuda ExpertGemv expert_strips SOURCES experts/strips.cu KINDS dense affine ternary block
            PARAMETER warps ${scalar_rows})
abba_variant(strips-8 scalar 8 SKIPPED_BY_DEFAULT)
abba_variant(strips-16 scalar 16 SKIPPED_BY_DEFAULT)
abba_kernel(cuda ExpertGemv expert_tiles_direct SOURCES experts/tiled.cu ${tiled} PARAMETER warps
            WHERE "expert_tiles_fit(call, device, false)" ${gemv_rows})
abba_variant(tensor-8 tensor 8)
abba_variant(tensor-16 tensor 16)
abba_kernel(cuda ExpertGemv expert_tiles_bulk SOURCES experts/tiled.cu ${tiled} PARAMETER warps
            WHERE "device.architecture >= 90 && expert_tiles_fit(call, device, true)" ${gemv_rows})
abba_variant(tensor-bulk-4 tensor 4)
abba_variant(tensor-bulk-8 tensor 8)
abba_variant(tensor-bulk-16 tensor 16)
set(grouped_code expert_gemm expert_tiles_direct)
set(grouped experts/grouped.cu experts/tiled.cu ${tiled} PARAMETER weight_rows ${gemm_rows})
abba_kernel(cuda ExpertGemv experts_wgmma ${wgmma} ${grouped_code} ${wgmma_sources} ${grouped}
            WHERE "device.wgmma && gemm_fits(call, device, {value})")
abba_variant(gemm-128 tensor 128)
abba_variant(gemm-192 tensor 192)
abba_kernel(cuda ExpertGemv experts_mma ${mma} ${grouped_code} ${mma_sources} ${grouped}
            WHERE "gemm_fits(call, device, {value})")
abba_variant(gemm-mma-64 tensor 64)
abba_variant(gemm-mma-128 tensor 128)
abba_kernel(cuda ExpertGemv experts_mma_short ${mma} ${grouped_code} ${mma_sources} ${grouped}
            WHERE "gemm_fits(call, device, short_tiles(value))")
abba_variant(gemm-mma-128x16 tensor 128 ROWS cuda::kGemmRows 512)
set(same_type "call.x.type == scalar_of(call.weights.encoding)")
abba_kernel(cuda ExpertGemv expert_dense SOURCES experts/dense.cu ${sixteen_bit} PARAMETER warps
            WHERE ${same_type} ${gemv_rows})
abba_variant(tensor-warps-8 tensor 8)
abba_variant(tensor-warps-16 tensor 16)
set(grouped_code expert_gemm expert_dense)
set(grouped experts/grouped.cu experts/dense.cu ${sixteen_bit} PARAMETER weight_rows ${gemm_rows})
abba_kernel(cuda ExpertGemv dense_experts_wgmma ${wgmma} ${grouped_code} ${wgmma_sources} ${grouped}
            WHERE "device.wgmma && ${same_type}")
abba_variant(gemm-128x64 tensor 128)
abba_variant(gemm-192x64 tensor 192)
abba_kernel(cuda ExpertGemv dense_experts_mma ${mma} ${grouped_code} ${mma_sources} ${grouped}
            WHERE ${same_type})
abba_variant(gemm-mma-128x64 tensor 128)
abba_default(cuda ExpertGemv gemm-192x64 gemm-mma-128x64 WHERE "call.rows > 16")
abba_default(cuda ExpertGemv tensor-warps-16)
abba_default(cuda ExpertGemv gemm-mma-128x16
             WHERE "call.rows > 16 && call.choices() <= 16 * call.experts")
abba_default(cuda ExpertGemv gemm-192 gemm-mma-128 gemm-mma-64 gemm-mma-128x16
             WHERE "call.rows > 16")
abba_default(cuda ExpertGemv tensor-bulk-16 tensor-8 strips-16)
