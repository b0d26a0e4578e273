# Types and weight layouts, which need no back end.
abba_library(abba_formats UNIT common/scalar.cpp formats/encoding.cpp formats/matrix.cpp)
include(references.cmake)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

set(host_sources
  attention/attention.cpp common/paging.cpp common/views.cpp delta_net/delta_net.cpp
  device/cpu_device.cpp device/device.cpp embed/embed.cpp fill/fill.cpp gemv/gemv.cpp
  experts/experts.cpp
  norm/norm.cpp pool_write/pool_write.cpp sample/sample.cpp translate/translate.cpp)
set(abba_host_sources ${host_sources} PARENT_SCOPE)
set(cpu_sources
  attention/attention_cpu.cpp attention/runs_cpu.cpp delta_net/delta_net_cpu.cpp
  device/stream_cpu.cpp embed/embed_cpu.cpp fill/fill_cpu.cpp gemv/strips_cpu.cpp
  gemv/unpacked_cpu.cpp
  gemv/ternary_cpu.cpp gemv/ternary_digits_cpu.cpp gemv/ternary_lookup_cpu.cpp
  layout/relayout_cpu.cpp norm/norm_cpu.cpp pool_write/pool_write_cpu.cpp sample/sample_cpu.cpp
  translate/translate_cpu.cpp experts/gemv_cpu.cpp experts/route_cpu.cpp gemm/peak_cpu.cpp)
set(cuda_sources
  attention/merge.cu attention/prompt.cu attention/scalar.cu attention/tensor.cu chain/chain.cu
  chain/attention/kernel.cu chain/polled/batch.cu chain/polled/dense.cu chain/polled/kernel.cu
  chain/deferred_delta.cu delta_net/columns.cu delta_net/delta_net.cu
  gemm/mma.cu gemm/pack.cu gemm/peak.cu gemm/wgmma.cu
  device/cuda_device.cu embed/embed.cu fill/fill.cu gemv/dense_tensor.cu gemv/resident.cu
  gemv/strips.cu
  gemv/ternary_staged.cu gemv/tiled.cu layout/relayout.cu norm/gated_norm.cu norm/norm.cu
  pool_write/pool_write.cu sample/sample.cu translate/translate.cu
  experts/dense.cu experts/grouped.cu experts/route.cu experts/strips.cu experts/tiled.cu)

if(abba_unused_sources)
  list(REMOVE_ITEM cpu_sources ${abba_unused_sources})
  list(REMOVE_ITEM cuda_sources ${abba_unused_sources})
endif()

abba_library(abba_kernels UNIT ${host_sources} SOURCES ${cpu_sources}
  PUBLIC abba_formats PRIVATE OpenMP::OpenMP_CXX)
target_include_directories(abba_kernels SYSTEM PRIVATE "${HIGHWAY_INCLUDE_DIR}")

# Only the multiply-adds that the source spells out are fused. A compiler's own choice could differ
# between two instantiations that promise the same bits.
target_compile_options(abba_kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;--expt-relaxed-constexpr>")

# A fingerprint follows the references between sections of machine code, so each function has a
# section of its own. A CUDA source's host code only launches, and is compiled so that no function's
# code depends on its neighbours.
set(sections -ffunction-sections -fdata-sections -fno-lto)
set(launchers ${sections} -fno-inline)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND launchers -fno-ipa-cp -fno-ipa-icf -fno-ipa-ra -fno-ipa-sra)
endif()
list(JOIN launchers "," launchers)
target_compile_options(abba_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${sections}>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-DABBA_CUDA_KERNELS;--no-compress>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${launchers}>")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Highway's AVX2 target.
  set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS "-march=haswell;-maes")
endif()

if(ABBA_HAS_CUDA)
  target_sources(abba_kernels PRIVATE ${cuda_sources})
  # wgmma is in sm_90a alone, whose code a Hopper card prefers where a file has both.
  if(CMAKE_CUDA_ARCHITECTURES MATCHES "(^|;)(90|90-.*|native|all.*)(;|$)")
    set_source_files_properties(gemm/peak.cu gemm/wgmma.cu PROPERTIES
      COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
  endif()
  target_link_libraries(abba_kernels PUBLIC CUDA::cudart_static)
  target_compile_definitions(abba_kernels PUBLIC ABBA_HAS_CUDA)
endif()
