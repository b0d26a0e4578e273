# A production build for the dispatch table ABBA_TABLE (docs/production.md). abba's own build and the
# installed package both include this. `variants` is the folder with list/ and production/.

include("${CMAKE_CURRENT_LIST_DIR}/abba-catalogue.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/abba-user-kernels.cmake")

# Sets `text` to the table as a header.
function(abba_read_table)
  cmake_path(ABSOLUTE_PATH ABBA_TABLE BASE_DIRECTORY "${CMAKE_SOURCE_DIR}" OUTPUT_VARIABLE table)
  if(NOT EXISTS "${table}" OR IS_DIRECTORY "${table}")
    message(FATAL_ERROR "abba: ABBA_TABLE: there is no file ${table}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
  if(table MATCHES "[.]json$")
    find_program(ABBA_PROGRAM abba HINTS ${abba_programs})
    if(NOT ABBA_PROGRAM)
      message(FATAL_ERROR "abba: there is no abba program here to convert ${table}. Set ABBA_TABLE "
                          "to the output of `abba dispatch --format header`")
    endif()
    execute_process(COMMAND "${ABBA_PROGRAM}" dispatch --from "${table}" --format header
                    OUTPUT_VARIABLE text ERROR_VARIABLE why RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "${why}")
    endif()
  else()
    file(READ "${table}" text)
  endif()

  if(NOT text MATCHES "// abba dispatch table, format ([0-9]+)")
    message(FATAL_ERROR "abba: ${table} is not from `abba dispatch --format header`")
  elseif(CMAKE_MATCH_1 GREATER 1)
    message(FATAL_ERROR "abba: ${table} has format ${CMAKE_MATCH_1}, from a newer abba; "
                        "this one reads format 1")
  elseif(NOT text MATCHES "\n} +// namespace abba::dispatch")
    message(FATAL_ERROR "abba: ${table} is truncated")
  endif()
  set(text "${text}" PARENT_SCOPE)
endfunction()

# Writes abba_table.hpp into `folder`, and catalogue.cpp with only the table's variants and their
# fallbacks. Sets abba_unused_sources to the files of kernels/ that hold none of them.
function(abba_select_variants variants folder)
  abba_read_table()
  abba_add_user_kernels("${text}" "${folder}")
  set(abba_user_objects "${abba_user_objects}" PARENT_SCOPE)
  abba_write_catalogue("${variants}" "${folder}" "${text}")
  if(NOT abba_used_sources)
    message(FATAL_ERROR "abba: ${ABBA_TABLE} names none of abba's kernels. Another engine's table "
                        "needs no library: include its header")
  endif()
  set(abba_unused_sources "${abba_unused_sources}" PARENT_SCOPE)
  file(CONFIGURE OUTPUT "${folder}/abba_table.hpp" CONTENT "@text@" @ONLY)
endfunction()

# Defines abba::production, from what abba_select_variants() wrote into `folder`.
function(abba_add_production variants folder)
  # An object file comes before every archive, so it replaces an installed library's full catalogue.
  add_library(abba_catalogue OBJECT "${folder}/catalogue.cpp")
  target_link_libraries(abba_catalogue PRIVATE abba::variants)
  target_include_directories(abba_catalogue PRIVATE "${variants}/..")
  target_compile_options(abba_catalogue PRIVATE -w)  # the engine's warnings are not for it

  set(libraries abba::variants)
  if(abba_user_objects)
    find_package(OpenMP REQUIRED COMPONENTS CXX)
    add_library(abba_table_kernels STATIC ${abba_user_objects})
    set_target_properties(abba_table_kernels PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(abba_table_kernels PRIVATE OpenMP::OpenMP_CXX)
    list(APPEND libraries abba_table_kernels)
  endif()

  add_library(abba_production INTERFACE)
  add_library(abba::production ALIAS abba_production)
  target_link_libraries(abba_production INTERFACE $<TARGET_OBJECTS:abba_catalogue> ${libraries})
  target_include_directories(abba_production INTERFACE "${folder}")
  add_dependencies(abba_production abba_catalogue)

  if(ABBA_ALLOW_STALE)
    return()
  endif()
  add_executable(abba_check_table "${variants}/production/check_table.cpp"
                 $<TARGET_OBJECTS:abba_catalogue>)
  target_link_libraries(abba_check_table PRIVATE ${libraries})
  target_include_directories(abba_check_table PRIVATE "${folder}")
  set_target_properties(abba_check_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${folder}")
  add_custom_target(abba_table_is_current ALL COMMAND abba_check_table VERBATIM)
  add_dependencies(abba_production abba_table_is_current)
endfunction()
