find_package(fmt REQUIRED)

abba_test(bisect_tests UNIT plain_commands_test.cpp repository_test.cpp simulation_test.cpp
  PRIVATE abba_lab_support fmt::fmt)
target_compile_definitions(bisect_tests PRIVATE ABBA_GATE="${PROJECT_SOURCE_DIR}/scripts/gate")
add_dependencies(bisect_tests abba)
