file(GLOB templates CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" templates/*.in)
set(files "")
foreach(name IN LISTS abba_user_headers templates)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${name}")
  file(READ "${PROJECT_SOURCE_DIR}/${name}" text)
  string(APPEND files "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded.cpp @ONLY CONTENT [[
#include "decode/user/embedded.hpp"

const std::map<std::string_view, std::string_view>& abba::decode::embedded_files() {
  static const std::map<std::string_view, std::string_view> kFiles = {
@files@};
  return kFiles;
}
]])

abba_library(abba_user_kernels SOURCES "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp"
  UNIT compiler.cpp kernel_file.cpp prelude.cpp shared_object.cpp user_kernels.cpp
  PUBLIC abba_variants
  PRIVATE abba_checks abba_constraints abba_step ${CMAKE_DL_LIBS})
target_compile_options(abba_user_kernels PRIVATE -O1)
list(JOIN abba_user_cxx_flags " " cxx_flags)
list(JOIN abba_user_cuda_flags " " cuda_flags)
target_compile_definitions(abba_user_kernels PRIVATE
  ABBA_USER_CXX_FLAGS="${cxx_flags}" ABBA_USER_CUDA_FLAGS="${cuda_flags}")

if(ABBA_HAS_CUDA)
  # CUDA::nvrtc would also link the driver, which compiling does not need.
  abba_program(abba-nvrtc SOURCES nvrtc_main.cpp PRIVATE "${CUDA_nvrtc_LIBRARY}" ${CMAKE_DL_LIBS})
  target_include_directories(abba-nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  # NVRTC loads its builtins by name, which an RPATH serves and a RUNPATH does not.
  target_link_options(abba-nvrtc PRIVATE LINKER:--disable-new-dtags)
  add_dependencies(abba_user_kernels abba-nvrtc)
endif()
