find_package(nlohmann_json 3.10 REQUIRED)

add_library(abba_sdk INTERFACE)
target_include_directories(abba_sdk INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_link_libraries(abba_sdk INTERFACE nlohmann_json::nlohmann_json)

install(FILES worker.hpp DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/abba/sdk")
install(FILES abba_worker.py py.typed pyproject.toml
  DESTINATION "${CMAKE_INSTALL_DATADIR}/abba/sdk")
install(DIRECTORY abba DESTINATION "${CMAKE_INSTALL_DATADIR}/abba/sdk" PATTERN __pycache__ EXCLUDE)
