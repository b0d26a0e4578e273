set(devices cpu)
if(ABBA_HAS_CUDA)
  list(APPEND devices cuda)
endif()
foreach(device IN LISTS devices)
  add_test(NAME UserKernels.${device}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/device_test.py" "${PROJECT_BINARY_DIR}" ${device})
  list(APPEND names UserKernels.${device})
endforeach()
foreach(name IN ITEMS files package)
  add_test(NAME UserKernels.${name}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py" "${PROJECT_BINARY_DIR}" cpu)
  list(APPEND names UserKernels.${name})
endforeach()
set_tests_properties(${names} PROPERTIES
  ENVIRONMENT "PYTHONDONTWRITEBYTECODE=1;OMP_NUM_THREADS=1" SKIP_RETURN_CODE 77 TIMEOUT 1200)
