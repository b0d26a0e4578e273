#pragma once

// The settings of layers in GGUF metadata. `prefix` is the architecture's name and a dot, with
// which its keys begin.

#include "decode/model/gguf_file.hpp"
#include "decode/model/model.hpp"

namespace abba::decode {

// How the names of a layer's tensors begin.
std::string gguf_block(int layer);

// The shape of the layers that see every key, with the KV heads of the last layer. It takes the
// tensors that scale RoPE.
AttentionShape read_gguf_attention(GgufFile& file, const std::string& prefix, const Model& model);

// Given that shape: which layers have a window, their own shape, and the cap on the logits.
void read_gguf_gemma_layers(const Settings& metadata, const std::string& prefix, Model& model);

// Declines a file in which layers of one kind have different numbers of KV heads.
void check_gguf_kv_heads(const Settings& metadata, const std::string& prefix, const Model& model);

}  // namespace abba::decode
