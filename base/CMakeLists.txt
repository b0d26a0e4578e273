find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

abba_library(abba_base
  UNIT child_process.cpp config_file.cpp file_lock.cpp interrupts.cpp json_text.cpp run_child.cpp
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE fmt::fmt ${XXHASH_LIBRARY})
