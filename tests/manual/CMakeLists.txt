add_test(NAME Manual.ExamplesRun
  COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py" "${PROJECT_BINARY_DIR}")
set_tests_properties(Manual.ExamplesRun PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1 TIMEOUT 1200)
