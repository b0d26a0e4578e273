#pragma once

// A model as the decode step needs it, whatever file or preset it came from. Readers settle each
// format's conventions here: the step sees plain norm weights, decay rates and RoPE frequencies.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/layout/matrix.hpp"

namespace abba::decode {

enum class Architecture {
  llama,
  qwen3,
  qwen35,
  gemma4,
  mistral,
  qwen2,
  phi3,
  gemma3,
  qwen3vl,
  qwen3_moe,
  qwen35_moe
};
enum class Activation { silu, gelu_tanh };  // of the feed-forward gate

// A canonical [outputs][inputs] matrix in host memory, at any alignment. With a null `matrix.data`
// the weights are made on the device from `seed`, with mean 0 and standard deviation `deviation`.
struct Weights {
  Matrix matrix;
  uint64_t seed = 0;
  float deviation = 0;

  [[nodiscard]] bool present() const { return matrix.rows > 0; }
};

struct AttentionShape {
  int heads = 0;  // 0 where the model has no such layers
  int kv_heads = 0;
  int head_dim = 0;
  int window = 0;                  // a query sees this many keys, its own included; 0 is all
  float scale = 1;                 // of the scores
  std::vector<float> frequencies;  // dims i and i + frequencies.size() turn together
  float rope_gain = 1;             // multiplies cos and sin (YaRN)
  bool output_gate = false;        // `q` gives each head [query | gate]
  bool normalize_values = false;   // V = N(v)
  bool keys_as_values = false;     // no `v`: V = N(raw K)
  // LongRoPE: these replace `frequencies` in a cache of more than `short_context` positions.
  std::vector<float> long_frequencies;
  int short_context = 0;
};

struct DeltaNetShape {
  int key_heads = 0;
  int value_heads = 0;  // 0 where the model has no such layers
  int key_dim = 0;
  int value_dim = 0;
  // Value head h uses key head h mod key_heads, instead of h / (value_heads / key_heads).
  bool tiled_heads = false;
};

struct ExpertShape {
  int count = 0;  // 0 where the model has no experts
  int used = 0;   // by each token
  int ffn = 0;
  bool among_chosen = true;  // the softmax leaves the other experts out
};

// A layer's own gate, up and down are absent, or else one more expert that every token uses.
struct Experts {
  Weights router;                       // dense
  std::vector<Weights> gate, up, down;  // of each expert, all of one encoding
  std::vector<float> shared_gate;       // Qwen3.5: the shared expert counts sigmoid(this . x)

  // Gemma: the router, the experts and the shared expert each have norms of their own.
  std::vector<float> router_norm, norm, post_norm, shared_post_norm;
  std::vector<float> scales;  // of each expert's share
};

enum class Mixer { attention, local_attention, delta_net };

struct Layer {
  Mixer mixer = Mixer::attention;
  std::vector<float> mixer_norm, ffn_norm;            // before each half
  std::vector<float> mixer_post_norm, ffn_post_norm;  // after each half; Gemma only
  float output_scale = 1;                             // Gemma's layer_scalar
  Weights out;                                        // the mixer's output projection
  Weights gate, up, down;

  // Attention.
  Weights q, k, v;
  std::vector<float> q_norm, k_norm;  // empty without QK-norm
  std::vector<float> qkv_bias;        // of q, k and v in turn, or empty

  // Gated DeltaNet.
  Weights qkv, z, a, b;
  std::vector<float> convolution;  // [q, k and v channel][4 taps, oldest first]
  std::vector<float> decay;        // -exp(A_log), for each value head
  std::vector<float> dt_bias;
  std::vector<float> gated_norm;

  bool routed = false;  // it has experts
  Experts experts;
};

struct Model {
  // The preset, the hub's name, the file or folder without its directories, or DIR/config.json.
  // It ends in ":WEIGHTS" if seeded weights were asked for in another encoding.
  std::string name;
  Architecture architecture = Architecture::llama;
  bool seeded = false;  // real shapes, random weights
  int hidden = 0;
  int ffn = 0;
  int vocabulary = 0;
  float eps = 1e-6F;
  Activation activation = Activation::silu;
  Scalar residual_type = Scalar::f32;
  float embedding_scale = 1;
  float logit_cap = 0;  // logits = cap * tanh(z / cap); 0 is none
  AttentionShape attention, local_attention;
  DeltaNetShape delta_net;
  Weights embedding;
  Weights head;  // absent when tied to the embedding
  std::vector<float> final_norm;
  std::vector<Layer> layers;
  std::vector<std::shared_ptr<const void>> mappings;  // keep the weights' memory alive
  ExpertShape experts;

  [[nodiscard]] bool has(Mixer mixer) const {
    return std::ranges::count(layers, mixer, &Layer::mixer) > 0;
  }
};

// A preset's name, a config.json (seeded weights), a checkpoint folder, a GGUF file, or the hub's
// name for one of these in the local Hugging Face cache. ":q4_k_m", or another mix or encoding,
// after the name sets the type of seeded weights. The result is consistent: every tensor has the
// shape that the dimensions imply. Anything else is a std::invalid_argument of one line that names
// the cause.
Model load_model(const std::string& name_or_path);

std::vector<std::string> preset_names();

}  // namespace abba::decode
