find_package(fmt REQUIRED)

abba_test(terminal_tests UNIT output_files_test.cpp summary_test.cpp
  PRIVATE abba_lab_support fmt::fmt)
add_dependencies(terminal_tests abba abba-simulator)
