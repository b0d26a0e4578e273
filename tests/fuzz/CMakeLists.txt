# libFuzzer targets, which only scripts/fuzz links. Each takes just the sources that it tests.
find_package(fmt REQUIRED)

function(abba_fuzzer name)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL)
  abba_configure(fuzz-${name} ${ARGN})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endfunction()

set(parsers
  results/exchange/benchmark_output.cpp base/json_text.cpp base/config_file.cpp
  tuner/space/constraint.cpp tuner/workers/command_reading.cpp tuner/space/space.cpp
  results/exchange/json_output.cpp tuner/space/output_source.cpp tuner/space/tolerance.cpp
  results/exchange/harnesses.cpp results/exchange/harness_hyperfine.cpp
  results/exchange/harness_llama_batched_bench.cpp results/exchange/harness_nvbench.cpp
  results/exchange/harness_pytest_benchmark.cpp results/exchange/harness_vllm.cpp
  tuner/space/template.cpp tuner/space/plans.cpp tuner/workers/process_worker.cpp
  tuner/workers/units.cpp)
list(TRANSFORM parsers PREPEND "${PROJECT_SOURCE_DIR}/")
add_library(abba_lab_parsers STATIC EXCLUDE_FROM_ALL ${parsers})
target_link_libraries(abba_lab_parsers PUBLIC abba_sdk fmt::fmt ${MUPARSER_LIBRARY} ${RE2_LIBRARY})

abba_fuzzer(gguf SOURCES gguf.cpp heap_file.cpp PRIVATE abba_model)
abba_fuzzer(safetensors SOURCES safetensors.cpp heap_file.cpp PRIVATE abba_model)
abba_fuzzer(replies SOURCES replies.cpp PRIVATE abba_lab_parsers)
abba_fuzzer(space SOURCES space.cpp PRIVATE abba_lab_parsers)
