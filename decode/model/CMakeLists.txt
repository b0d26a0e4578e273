find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

abba_library(abba_model
  SOURCES mapped_file.cpp  # Alone, so that the fuzzers can link another in its place.
  UNIT
    architecture.cpp assemble.cpp checkpoint.cpp config.cpp config_layers.cpp config_rope.cpp
    experts.cpp gguf_file.cpp gguf_layers.cpp gguf_model.cpp gguf_parts.cpp hub.cpp model.cpp presets.cpp
    rope.cpp safetensors.cpp seeded.cpp settings.cpp tensor_table.cpp unsupported.cpp
    weight_mix.cpp architectures/gemma3.cpp architectures/mistral.cpp architectures/phi3.cpp
    architectures/qwen2.cpp
    architectures/gemma4.cpp architectures/llama.cpp architectures/qwen3.cpp
    architectures/qwen35.cpp architectures/qwen3_moe.cpp
  PUBLIC abba_formats
  PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
