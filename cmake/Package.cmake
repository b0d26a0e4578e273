# What `cmake --install` and CPack provide besides the programs: find_package(abba), as
# docs/production.md describes it.

set(headers "${CMAKE_INSTALL_INCLUDEDIR}/abba")
set(package "${CMAKE_INSTALL_LIBDIR}/cmake/abba")

install(TARGETS abba_formats abba_fixtures abba_kernels abba_variants
        EXPORT abba-targets INCLUDES DESTINATION "${headers}")
install(TARGETS abba_model abba_step abba_decode
        EXPORT abba-decode-targets INCLUDES DESTINATION "${headers}")
install(EXPORT abba-targets NAMESPACE abba:: DESTINATION "${package}")
install(EXPORT abba-decode-targets NAMESPACE abba:: DESTINATION "${package}")

# The contracts. The other headers are the kernels' own.
foreach(header IN ITEMS
    attention/attention chain/chain common/paging common/portable common/random common/scalar
    common/views delta_net/delta_net device/device embed/embed fill/fill gemv/gemv layout/encoding
    layout/fixtures layout/matrix layout/relayout layout/tiles norm/norm pool_write/pool_write
    sample/sample translate/translate experts/experts experts/grouped gemm/gemm
    chain/attention/attention chain/deferred_delta)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES kernels/${header}.hpp DESTINATION "${headers}/kernels/${folder}")
endforeach()
install(FILES kernels/gemv/unpacked.hpp DESTINATION "${headers}/kernels/gemv")
install(FILES kernels/common/require.hpp DESTINATION "${headers}/kernels/common")
install(DIRECTORY kernels/formats DESTINATION "${headers}/kernels" FILES_MATCHING PATTERN "*.hpp")
install(FILES variants/call.hpp variants/catalogue.hpp variants/dispatch.hpp variants/fingerprint.hpp
              variants/registry.hpp DESTINATION "${headers}/variants")
install(FILES variants/table/json_table.hpp variants/table/table.hpp
        DESTINATION "${headers}/variants/table")
install(FILES variants/user/program.hpp DESTINATION "${headers}/variants/user")
foreach(header IN LISTS abba_user_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION "${headers}/${folder}")
endforeach()
install(FILES decode/cell.hpp decode/engine.hpp DESTINATION "${headers}/decode")

# What a production build compiles for itself.
install(DIRECTORY variants/list variants/production
        DESTINATION "${CMAKE_INSTALL_DATADIR}/abba/variants" PATTERN listing.cpp EXCLUDE)

include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/abba-config.cmake.in abba-config.cmake
  INSTALL_DESTINATION "${package}" PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_DATADIR)
write_basic_package_version_file(abba-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/abba-catalogue.cmake cmake/abba-table.cmake cmake/abba-user-kernels.cmake
              "${PROJECT_BINARY_DIR}/abba-config.cmake"
              "${PROJECT_BINARY_DIR}/abba-config-version.cmake" DESTINATION "${package}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
