# What a user's kernel can include. The worker holds copies, and the package installs them. Each is
# read by NVRTC, which has only the few standard names that decode/user/nvrtc_main.cpp gives it.

file(GLOB abba_user_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  "${PROJECT_SOURCE_DIR}/kernels/formats/*.hpp" "${PROJECT_SOURCE_DIR}/kernels/user/*.hpp")
list(REMOVE_ITEM abba_user_headers kernels/formats/formats.hpp)
foreach(name IN ITEMS activation.hpp portable.hpp random.hpp rounding.hpp scalar.cpp scalar.hpp
                      views.hpp)
  list(APPEND abba_user_headers kernels/common/${name})
endforeach()
list(APPEND abba_user_headers kernels/sample/sample.hpp)
