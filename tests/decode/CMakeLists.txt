abba_test(decode_test UNIT decode_test.cpp mixed_encodings_test.cpp weights_test.cpp
  deferred_test.cpp experts_test.cpp many_rows_test.cpp
  PRIVATE abba_decoder)
if(ABBA_HAS_CUDA)
  target_sources(decode_test PRIVATE graph_launch.cpp)
  target_link_options(decode_test PRIVATE LINKER:--wrap=cudaGraphLaunch)
endif()
