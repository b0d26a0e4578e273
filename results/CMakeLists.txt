find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(SQLite3 3.35 REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)

abba_library(abba_results SOURCES exchange/recording.cpp
  PUBLIC abba_base abba_sdk abba_table
  PRIVATE SQLiteCpp SQLite::SQLite3 fmt::fmt simdjson::simdjson ZLIB::ZLIB ${XXHASH_LIBRARY})
target_compile_definitions(abba_results PRIVATE ABBA_VERSION="${PROJECT_VERSION}")
set_source_files_properties(exchange/recording.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>")
abba_unit(abba_results store
  store/cell_log.cpp store/command_tunes.cpp store/comparison_records.cpp store/database.cpp
  store/connection.cpp store/imports.cpp store/stated_figure.cpp
  store/merge.cpp store/merge_layout.cpp store/night_findings.cpp store/night_log.cpp
  store/run_log.cpp store/schema.cpp store/rows/arithmetic.cpp store/rows/bisection.cpp
  store/rows/comparisons.cpp store/rows/figures.cpp
  store/rows/night.cpp store/rows/pages.cpp store/rows/profiles.cpp store/rows/runs.cpp
  store/rows/table_tunes.cpp store/rows/tunes.cpp)
abba_unit(abba_results reports
  reports/chosen_variants.cpp
  reports/comparison_report.cpp reports/profile_report.cpp reports/run_report.cpp reports/trace.cpp
  dispatch/classes.cpp dispatch/diff.cpp dispatch/dispatch_table.cpp dispatch/header.cpp
  dispatch/ranges.cpp dispatch/tunes.cpp dispatch/user_kernels.cpp
  exchange/benchmark_output.cpp exchange/export.cpp
  exchange/export_formats.cpp exchange/harness_hyperfine.cpp exchange/harness_llama_batched_bench.cpp
  exchange/harness_nvbench.cpp exchange/harness_pytest_benchmark.cpp exchange/harness_vllm.cpp
  exchange/harnesses.cpp exchange/import.cpp exchange/json_output.cpp
  exchange/recording_text.cpp)

# table.hpp as a string, for the headers that `abba dispatch` writes.
set(look_up "${PROJECT_SOURCE_DIR}/variants/table/table.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${look_up}")
file(READ "${look_up}" source)
file(CONFIGURE OUTPUT table_source.inc CONTENT "R\"source(@source@)source\"\n" @ONLY)
target_include_directories(abba_results PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
