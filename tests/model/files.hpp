#pragma once

// Tiny model files, written without the readers' help.

#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/scratch_folder.hpp"
#include "decode/model/model.hpp"

namespace abba::decode {

using nlohmann::json;

struct FileTensor {
  std::string type;            // as safetensors names it; for GGUF, its number
  std::vector<int64_t> shape;  // outermost first
  std::string bytes;
};
using FileTensors = std::map<std::string, FileTensor>;

// Element i is first + (i mod 8) / 8, which every type holds exactly for a small whole `first`.
FileTensor ramp(std::vector<int64_t> shape, float first = 0, Scalar type = Scalar::f32);

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Hidden 64, feed-forward 128, 10 tokens, 2 layers, 4 and 2 heads of 16, and then `changes`.
json tiny_config(const std::string& model_type, const json& changes = json::object());

std::string safetensors_file(const FileTensors& tensors);
std::string gguf_file(const json& metadata, const FileTensors& tensors);

// What loading says, or "loaded".
std::string refusal(const std::string& name_or_path);

// Gives each test a folder of its own.
class ModelFiles : public testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& bytes);
  std::string write_config(const json& config) { return write("config.json", config.dump()); }
  [[nodiscard]] std::string folder() const { return folder_.path().string(); }

 private:
  base::ScratchFolder folder_{"abba-model"};
};

// RapidCheck properties of the file `bytes`, whose first `header` bytes describe the rest. `save`
// writes a damaged copy and returns what to load.
using Save = std::function<std::string(const std::string& bytes)>;
bool refuses_every_truncation(const std::string& bytes, size_t header, const Save& save);
bool survives_corruption(const std::string& bytes, size_t header, const Save& save);

}  // namespace abba::decode
