# This one is apart, and small, because scripts/mutate builds it several times.
abba_test(kernel_variants_test SOURCES variants_test.cpp PRIVATE abba_checks)

abba_test(kernel_contracts_test
  UNIT activations_test.cpp chains_test.cpp digits_test.cpp formats_test.cpp harness_test.cpp
       refusals_test.cpp traps_test.cpp
  PRIVATE abba_checks abba_fixtures)

add_test(NAME Bench.ReportsItsCounters
  COMMAND abba-bench --device cpu --model gemma4-mini --benchmark_filter=/local_attention/
          --benchmark_min_time=0.001 --benchmark_format=json)
set_tests_properties(Bench.ReportsItsCounters PROPERTIES
  PASS_REGULAR_EXPRESSION "by-group/batch:1.*\"GB/s\": [1-9].*\"roofline_fraction\": [1-9]"
  FAIL_REGULAR_EXPRESSION "error_occurred" ENVIRONMENT OMP_NUM_THREADS=1)

find_package(Python3 3.11 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME Mutations.StillFitTheKernels
    COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/scripts/mutate" list)
endif()
