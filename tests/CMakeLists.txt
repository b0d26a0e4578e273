find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(lab)
add_subdirectory(search)

# Those run long simulations. The rest take longer to optimise than to run.
add_compile_options("$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O0>")
foreach(folder kernels model decode profiler compare bisect verdicts dispatch nightly commands sdk
        python machines terminal dashboard fuzz user_kernels manual)
  add_subdirectory(${folder})
endforeach()

add_test(NAME Package.ServesTheProductionExample
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/check" installed "${PROJECT_BINARY_DIR}")
