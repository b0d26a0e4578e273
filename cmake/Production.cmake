# The whole build when ABBA_TABLE is set: the table's kernels, their registry and the fixtures.

include(abba-table)
abba_select_variants("${PROJECT_SOURCE_DIR}/variants" "${PROJECT_BINARY_DIR}/production")
if(ABBA_DECODE)
  # The step asks them which launches can be chained.
  list(FILTER abba_unused_sources EXCLUDE REGEX "^chain/")
endif()

add_subdirectory(kernels)
set_target_properties(abba_references PROPERTIES EXCLUDE_FROM_ALL ON)
add_subdirectory(variants)
if(ABBA_DECODE)
  add_subdirectory(decode)
endif()
abba_add_production("${PROJECT_SOURCE_DIR}/variants" "${PROJECT_BINARY_DIR}/production")
