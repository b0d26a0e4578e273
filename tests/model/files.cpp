#include "tests/model/files.hpp"

#include <rapidcheck.h>

#include <cstdlib>
#include <fstream>
#include <numeric>

namespace abba::decode {
namespace {

constexpr size_t kGgufAlignment = 32;

std::string gguf_text(const std::string& text) { return bytes_of<uint64_t>(text.size()) + text; }

uint32_t gguf_type(const json& value) {
  if (value.is_array()) return 9;
  if (value.is_string()) return 8;
  if (value.is_boolean()) return 7;
  return value.is_number_float() ? 6 : 4;
}

std::string gguf_value(const json& value) {
  if (value.is_string()) return gguf_text(value);
  if (value.is_boolean()) return bytes_of(value.get<bool>());
  if (value.is_number_float()) return bytes_of(value.get<float>());
  if (!value.is_array()) return bytes_of(value.get<uint32_t>());
  std::string bytes = bytes_of(gguf_type(value.front())) + bytes_of<uint64_t>(value.size());
  for (const json& element : value) bytes += gguf_value(element);
  return bytes;
}

// The last weight is the one that a wrong size would put outside the mapping.
void read_last_weights(const Model& model) {
  std::vector<const Weights*> all = {&model.embedding, &model.head};
  for (const Layer& layer : model.layers) {
    all.insert(all.end(), {&layer.q, &layer.k, &layer.v, &layer.out, &layer.qkv, &layer.z, &layer.a,
                           &layer.b, &layer.gate, &layer.up, &layer.down});
  }
  for (const Weights* weights : all) {
    const Matrix& matrix = weights->matrix;
    if (matrix.data != nullptr) weight_at(matrix, matrix.rows - 1, matrix.cols - 1);
  }
}

bool is_one_line(const std::string& message) {
  static_cast<void>(json(message).dump());  // throws unless it is UTF-8
  return std::ranges::none_of(message, [](unsigned char byte) { return byte < ' '; });
}

rc::Gen<size_t> below(size_t end) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, end));
}

}  // namespace

FileTensor ramp(std::vector<int64_t> shape, float first, Scalar type) {
  const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  std::string bytes(count * size_of(type), 0);
  for (int64_t i = 0; i < count; ++i) {
    store_scalar(bytes.data(), type, i, first + static_cast<float>(i % 8) / 8);
  }
  const char* name = type == Scalar::f32 ? "F32" : type == Scalar::f16 ? "F16" : "BF16";
  return {name, std::move(shape), std::move(bytes)};
}

json tiny_config(const std::string& model_type, const json& changes) {
  json config = {{"model_type", model_type}, {"hidden_size", 64},        {"intermediate_size", 128},
                 {"vocab_size", 10},         {"num_hidden_layers", 2},   {"head_dim", 16},
                 {"num_attention_heads", 4}, {"num_key_value_heads", 2}, {"sliding_window", 8}};
  config.update(changes);
  return config;
}

std::string safetensors_file(const FileTensors& tensors) {
  json header = {{"__metadata__", {{"format", "pt"}}}};
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", tensor.type},
                    {"shape", tensor.shape},
                    {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
    data += tensor.bytes;
  }
  const std::string text = header.dump();
  return bytes_of<uint64_t>(text.size()) + text + data;
}

std::string gguf_file(const json& metadata, const FileTensors& tensors) {
  std::string header = "GGUF" + bytes_of<uint32_t>(3) + bytes_of<uint64_t>(tensors.size()) +
                       bytes_of<uint64_t>(metadata.size());
  for (const auto& [key, value] : metadata.items()) {
    header += gguf_text(key) + bytes_of(gguf_type(value)) + gguf_value(value);
  }
  const std::map<std::string, int> dense = {{"F32", 0}, {"F16", 1}, {"BF16", 30}};
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    data.resize(round_up(data.size(), kGgufAlignment));
    header += gguf_text(name) + bytes_of(static_cast<uint32_t>(tensor.shape.size()));
    for (size_t axis = tensor.shape.size(); axis-- > 0;) header += bytes_of(tensor.shape[axis]);
    header +=
        bytes_of(dense.contains(tensor.type) ? dense.at(tensor.type) : std::stoi(tensor.type));
    header += bytes_of<uint64_t>(data.size());
    data += tensor.bytes;
  }
  header.resize(round_up(header.size(), kGgufAlignment));
  return header + data;
}

std::string refusal(const std::string& name_or_path) {
  try {
    read_last_weights(load_model(name_or_path));
    return "loaded";
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

std::string ModelFiles::write(const std::string& name, const std::string& bytes) {
  std::filesystem::remove(folder_.path() /
                          name);  // a model loaded earlier may still map the old file
  std::filesystem::create_directories((folder_.path() / name).parent_path());
  std::ofstream(folder_.path() / name, std::ios::binary) << bytes;
  return (folder_.path() / name).string();
}

bool refuses_every_truncation(const std::string& bytes, size_t header, const Save& save) {
  return rc::check([&] {
    const size_t size = *rc::gen::oneOf(below(header), below(bytes.size()));
    const std::string message = refusal(save(bytes.substr(0, size)));
    RC_ASSERT(message != "loaded");
    RC_ASSERT(is_one_line(message));
  });
}

bool survives_corruption(const std::string& bytes, size_t header, const Save& save) {
  return rc::check([&] {
    const auto digit = rc::gen::elementOf(std::string("0123456789-"));
    std::string damaged = bytes;
    for (int round = 0; round < 4; ++round) {
      damaged[*below(header)] = *rc::gen::oneOf(rc::gen::arbitrary<char>(), digit);
      RC_ASSERT(is_one_line(refusal(save(damaged))));
    }
  });
}

}  // namespace abba::decode
