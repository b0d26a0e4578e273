#pragma once

// The GGUF container, versions 2 and 3, little-endian.

#include "decode/model/mapped_file.hpp"
#include "decode/model/settings.hpp"
#include "decode/model/tensor_table.hpp"

namespace abba::decode {

struct GgufFile {
  Settings metadata;    // arrays are there but empty, except attention's values by layer
  TensorTable tensors;  // views of the mapping
};

GgufFile read_gguf(const MappedFile& file);

}  // namespace abba::decode
