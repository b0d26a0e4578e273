#pragma once

// What sets one architecture apart: its names, its settings and its tensors. Each is a file in
// architectures/ and an entry of kArchitectures. The defaults are Llama's.

#include <array>
#include <span>
#include <string_view>

#include "decode/model/assemble.hpp"
#include "decode/model/experts.hpp"
#include "decode/model/settings.hpp"

namespace abba::decode {

struct GgufFile;

struct PartName {
  Part part;
  std::string_view name;  // within a layer
};

struct ArchitectureRules {
  Architecture architecture = Architecture::llama;

  // In config.json and its checkpoints. Messages use the first type.
  std::span<const std::string_view> model_types;
  std::string_view defaults = "{}";  // JSON: transformers' values for keys that files leave out
  // Sets the layers' mixers and the shape of each kind of mixer. `outline` has the model's sizes.
  void (*read_config)(const Settings& config, Model& outline) = nullptr;
  std::span<const PartName> checkpoint_names;  // where they are not Llama's
  bool tied_by_default = false;
  bool norms_less_one = false;  // transformers stores w - 1

  // In GGUF files, if abba reads them.
  std::string_view gguf_name;
  // Changes what was read as Llama's, if more than names differ. `prefix` begins the file's keys.
  // Without it, a sliding window is refused.
  void (*read_gguf)(const GgufFile& file, const std::string& prefix, Model& outline) = nullptr;
  std::span<const PartName> gguf_names;  // where they are not Llama's
  bool gguf_pairs_neighbours = false;  // RoPE turns rows 2i and 2i + 1 of a head of Q or K together

  Activation activation = Activation::silu;
  bool qkv_bias = false;
  bool qk_norm = false;
  bool output_gate = false;       // of attention
  bool delta_net = false;         // some layers' mixer
  bool post_norms = false;        // each branch ends in a norm
  bool layer_scalar = false;      // and each layer in a factor
  bool scaled_embedding = false;  // by the root of the hidden size
  bool experts = false;           // some layers may have them
  SharedExpert shared_expert = SharedExpert::none;
};

extern const ArchitectureRules kLlama, kQwen3, kQwen35, kGemma4;
extern const ArchitectureRules kMistral, kQwen2, kQwen3Vl, kPhi3, kGemma3, kQwen3Moe, kQwen35Moe;
inline constexpr std::array kArchitectures = {&kLlama,   &kMistral,  &kQwen2,    &kQwen3,
                                              &kQwen3Vl, &kQwen35,   &kPhi3,     &kGemma3,
                                              &kGemma4,  &kQwen3Moe, &kQwen35Moe};

const ArchitectureRules& rules_of(Architecture architecture);

// The name that `own` gives a part, or else the one that `usual` does, or else none.
std::string_view name_of(Part part, std::span<const PartName> own, std::span<const PartName> usual);

// "a, b and c"
std::string list_in_words(std::span<const std::string_view> names);

}  // namespace abba::decode
