abba_test(dashboard_tests
  UNIT report_test.cpp shifts_test.cpp PRIVATE abba_dashboards abba_lab_support)
add_dependencies(dashboard_tests abba abba-decode abba-simulator)

add_test(NAME Dashboard.WorksInChromium
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/browser_test.py" "${PROJECT_BINARY_DIR}")
set_tests_properties(Dashboard.WorksInChromium PROPERTIES
  ENVIRONMENT "PYTHONDONTWRITEBYTECODE=1;OMP_NUM_THREADS=1" SKIP_RETURN_CODE 77 TIMEOUT 1200)
