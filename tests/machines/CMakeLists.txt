add_library(pretend-nfs MODULE pretend_nfs.cpp)
set_target_properties(pretend-nfs PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")

abba_python_test(Machines.Build build_test.py)
abba_python_test(Machines.Cores cores_test.py)
abba_python_test(Machines.Databases database_test.py)
abba_python_test(Machines.Git git_test.py)
abba_python_test(Machines.Nights night_test.py)
set_property(TEST Python.Machines.Databases
  APPEND PROPERTY ENVIRONMENT "PRETEND_NFS=$<TARGET_FILE:pretend-nfs>")

if(ABBA_HAS_CUDA)
  abba_test(cards_test UNIT cards_test.cpp mig_test.cpp PRIVATE abba_step abba_profiler)
  foreach(function DeviceGetAttribute FuncGetAttributes FuncSetAttribute GetDevice GetDeviceCount
          LaunchKernelExC)
    target_link_options(cards_test PRIVATE LINKER:--wrap=cuda${function})
  endforeach()
  # The program is its own NVML.
  set_target_properties(cards_test PROPERTIES ENABLE_EXPORTS ON)
  target_link_options(cards_test PRIVATE LINKER:-soname,libnvidia-ml.so.1)
endif()
