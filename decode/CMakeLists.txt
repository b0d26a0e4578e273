add_subdirectory(model)

find_package(fmt REQUIRED)

# The model's step on a device, with no protocol.
abba_library(abba_step
  UNIT
    memory/paged_cache.cpp memory/state.cpp memory/weights.cpp
    step/flop_count.cpp step/fusion.cpp step/schedule.cpp step/sites.cpp step/step.cpp
    step/fusions/chain.cpp step/fusions/chained_attention.cpp step/fusions/deferred_delta.cpp
    step/fusions/delta_norm.cpp step/fusions/gate_up.cpp step/fusions/stacked_projections.cpp
  PUBLIC abba_model abba_variants fmt::fmt)

# Steps replayed and hashed: all that a production build may have of the decoder.
abba_library(abba_decode
  UNIT run/decoder.cpp run/engine.cpp run/executable.cpp run/transcript.cpp
  PUBLIC abba_step)
if(ABBA_TABLE)
  return()
endif()

find_package(CLI11 REQUIRED)
add_subdirectory(user)

set(revision "${CMAKE_CURRENT_BINARY_DIR}/revision.cpp")
add_custom_target(abba_revision
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${revision}"
          -P "${PROJECT_SOURCE_DIR}/cmake/Revision.cmake"
  BYPRODUCTS "${revision}" VERBATIM)

abba_library(abba_decoder
  SOURCES "${revision}"
  UNIT
    run/profiling.cpp run/runtime_cpu.cpp
    worker/instance.cpp worker/worker.cpp worker/workload.cpp
  PUBLIC abba_decode abba_sdk abba_user_kernels
  PRIVATE abba_checks)
target_compile_definitions(abba_decoder PRIVATE
  ABBA_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}"
  ABBA_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
if(ABBA_HAS_CUDA)
  target_sources(abba_decoder PRIVATE run/runtime_cuda.cpp)
  target_link_libraries(abba_decoder PRIVATE abba_profiler)
  target_compile_definitions(abba_decoder PRIVATE
    ABBA_CUDA_COMPILER="nvcc ${CMAKE_CUDA_COMPILER_VERSION}")
endif()

abba_program(abba-decode SOURCES worker/main.cpp PRIVATE abba_decoder CLI11::CLI11)
set_source_files_properties(worker/main.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_subdirectory(bench)
