#pragma once

// The settings of layers that several architectures' config.json files share.

#include <functional>
#include <initializer_list>

#include "decode/model/model.hpp"
#include "decode/model/rope.hpp"
#include "decode/model/settings.hpp"

namespace abba::decode {

// Declines any activation at `key` but `supported`.
void require_activation(const Settings& config, std::string_view key, std::string_view supported);

// The layers that `layer_types` names, which must be of `kinds`. Without it, `usual` gives the
// mixer of each layer's number.
std::vector<Layer> read_layers(const Settings& config, std::initializer_list<Mixer> kinds,
                               const std::function<Mixer(int)>& usual);

// The numbers of heads. Most architectures' default for their KV heads is one model's number,
// which would be a silent guess.
enum class KvHeads { required, as_many_as_queries };
AttentionShape read_heads(const Settings& config, KvHeads kv_heads = KvHeads::required);

// Sets the frequencies, and scales the scores by 1 / sqrt(head_dim).
void set_rope_and_scale(const Rope& rope, AttentionShape& shape);

// Layers of attention with one `shape`. Those from `first_windowed` on, or those that `layer_types`
// names, have the `window`, unless that is 0.
void read_uniform_layers(const Settings& config, const AttentionShape& shape, int window,
                         int first_windowed, Model& model);

// The same, for the keys with which Qwen2 and Qwen3 ask for a window.
void read_qwen_layers(const Settings& config, const AttentionShape& shape, Model& model);

}  // namespace abba::decode
