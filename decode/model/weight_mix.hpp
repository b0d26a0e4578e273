#pragma once

// The encodings of a seeded model's matrices: one for all, or one of llama.cpp's mixes.

#include <string_view>

#include "decode/model/assemble.hpp"

namespace abba::decode {

struct WeightMix {
  std::string_view name;
  Encoding usual = Encoding::bf16;
  Encoding richer = usual;  // of V and the down projections, in about half of the layers
  Encoding embedding = usual;
  Encoding head = usual;  // and of an embedding that is tied to it
};

// By the name of a mix or of an encoding. An unknown one is refused with a list of the known.
WeightMix mix_named(std::string_view name);

// That of a matrix `cols` wide in `layer` of `layers`. Where that is no whole number of blocks, it
// falls back as llama.cpp does. Routers are never quantized.
Encoding encoding_in(const WeightMix& mix, Part part, int layer, int layers, int cols);

}  // namespace abba::decode
