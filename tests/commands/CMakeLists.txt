find_package(benchmark REQUIRED)
find_package(fmt REQUIRED)

abba_test(command_tests
  UNIT driving_test.cpp exchange_test.cpp gate_test.cpp json_output_test.cpp parsing_test.cpp
  PRIVATE abba_lab_support fmt::fmt)
target_compile_definitions(command_tests PRIVATE ABBA_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(command_tests abba abba-simulator)

abba_test(command_tuning_tests UNIT harnesses_test.cpp tolerance_test.cpp tuning_test.cpp
  PRIVATE abba_lab_support fmt::fmt)
target_compile_definitions(command_tuning_tests PRIVATE ABBA_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(command_tuning_tests abba)

foreach(rows 1 4)
  abba_test_worker(matvec-benchmark-${rows}
    SOURCES "${PROJECT_SOURCE_DIR}/examples/commands/matvec_benchmark.cpp"
    PRIVATE benchmark::benchmark)
  target_compile_definitions(matvec-benchmark-${rows} PRIVATE ROWS=${rows})
  target_compile_options(matvec-benchmark-${rows} PRIVATE -O2)
  add_dependencies(command_tests matvec-benchmark-${rows})
endforeach()
