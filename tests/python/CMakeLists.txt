abba_test_worker(abba-look-up SOURCES look_up.cpp PRIVATE abba_base abba_table)

# A file exits with 77 if what it needs is missing.
function(abba_python_test name file)
  add_test(NAME Python.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${file}" ${ARGN})
  set(path "PATH=${PROJECT_BINARY_DIR}/bin:${PROJECT_BINARY_DIR}/tests/bin:$ENV{PATH}")
  set_tests_properties(Python.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "${path};PYTHONDONTWRITEBYTECODE=1;PYTHONPATH=${PROJECT_SOURCE_DIR}/sdk")
endfunction()

abba_python_test(InstallsAsATypedPackage package_test.py)
abba_python_test(LooksUpAsCppDoes table_test.py)
abba_python_test(TunesTritonKernels triton_test.py)
