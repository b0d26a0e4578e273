find_package(nlohmann_json REQUIRED)

abba_test(model_test
  UNIT checkpoint_test.cpp config_test.cpp files.cpp gguf_test.cpp presets_test.cpp
       experts_test.cpp
  PRIVATE abba_model nlohmann_json::nlohmann_json)
