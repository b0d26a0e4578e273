abba_test(dispatch_tests UNIT commands_test.cpp former_default_test.cpp skipped_test.cpp
  tables_test.cpp PRIVATE abba_lab_support)
target_compile_definitions(dispatch_tests PRIVATE
  ABBA_TABLE_1="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/table-1.json")
add_dependencies(dispatch_tests abba abba-simulator)

abba_test(production_tests SOURCES production_test.cpp PRIVATE abba_step)
target_include_directories(production_tests PRIVATE "${PROJECT_BINARY_DIR}/variants")

set(compilers "${CMAKE_CXX_COMPILER}")
if(ABBA_HAS_CUDA)
  list(APPEND compilers "${CMAKE_CUDA_COMPILER}")
endif()
add_test(NAME Fingerprints.CoverAFunctionsOwnCode
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/hasher/check" $<TARGET_FILE:abba_hasher> ${compilers})
