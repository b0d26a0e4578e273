include(abba-catalogue)
abba_write_catalogue("${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}" "")

add_executable(abba_hasher)
abba_configure(abba_hasher SOURCES hasher/main.cpp)
target_compile_options(abba_hasher PRIVATE -O0)
set_target_properties(abba_hasher PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

set(gpu_code cubins)
if(CMAKE_CUDA_ARCHITECTURES MATCHES "virtual")
  set(gpu_code ptx)
endif()
list(JOIN abba_host_sources " " host_sources)
set(hashes "${CMAKE_CURRENT_BINARY_DIR}/code_hashes.inc")
add_custom_command(OUTPUT "${hashes}"
  COMMAND abba_hasher "${hashes}" ${gpu_code} "${host_sources}" "$<TARGET_OBJECTS:abba_kernels>"
  DEPENDS abba_kernels abba_hasher
  COMMENT "Fingerprinting the kernels" COMMAND_EXPAND_LISTS VERBATIM)

abba_library(abba_variants SOURCES "${hashes}"
  UNIT call.cpp dispatch.cpp fingerprint.cpp list/listing.cpp registry.cpp PUBLIC abba_kernels)
target_include_directories(abba_variants PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

# A user's kernel is stale once what it is compiled with has changed.
set(interface "${abba_user_cxx_flags} ${abba_user_cuda_flags}")
foreach(name IN LISTS abba_user_headers ITEMS variants/user/arguments.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${name}")
  file(SHA1 "${PROJECT_SOURCE_DIR}/${name}" hash)
  string(SHA1 interface "${interface}${hash}")
endforeach()
set_source_files_properties(user/program.cpp PROPERTIES
  COMPILE_DEFINITIONS ABBA_INTERFACE_HASH="${interface}")
target_sources(abba_variants PRIVATE user/arguments.cpp user/program.cpp)
if(ABBA_HAS_CUDA)
  target_sources(abba_variants PRIVATE user/cubin.cpp)
endif()

if(ABBA_TABLE)
  return()
endif()

target_sources(abba_variants PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/catalogue.cpp")
add_subdirectory(table)
add_subdirectory(checks)
