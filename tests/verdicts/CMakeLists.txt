find_package(fmt REQUIRED)

abba_test(verdict_tests
  UNIT awkward_rates_test.cpp awkward_test.cpp choices_test.cpp gate_test.cpp judgement_test.cpp
  PRIVATE abba_lab_support fmt::fmt)
add_dependencies(verdict_tests abba abba-simulator)
