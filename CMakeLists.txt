cmake_minimum_required(VERSION 3.22)
project(abba VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "An autotuning profiler and benchmark lab for LLM decode kernels")

option(ABBA_CUDA "Build the CUDA back end when nvcc is found" ON)
option(ABBA_TESTS "Build the tests" ON)
option(ABBA_WERROR "Treat warnings as errors" OFF)
set(ABBA_TABLE "" CACHE FILEPATH "A dispatch table: build only what production needs for it")
option(ABBA_ALLOW_STALE "With ABBA_TABLE, accept kernels that differ from those measured" OFF)
option(ABBA_DECODE "With ABBA_TABLE, also build abba::decode" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
include(Toolchain)
include(Targets)
include(abba-user-kernels)
include(variants/user/headers.cmake)

if(ABBA_TABLE)
  include(Production)
  return()
endif()

add_subdirectory(kernels)
add_subdirectory(variants)
add_subdirectory(sdk)
add_subdirectory(profiler)
add_subdirectory(decode)

# Nothing below is ever timed, and a lower level shortens a clean build.
add_compile_options("$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>")
add_subdirectory(base)
add_subdirectory(results)
add_subdirectory(tuner)
add_subdirectory(dashboards)
add_subdirectory(cli)
include(Package)

if(ABBA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(Checks)
