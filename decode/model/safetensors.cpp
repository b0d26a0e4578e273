#include "decode/model/safetensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "decode/model/settings.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

// The file is the header's length in 8 bytes, the JSON header, and then the tensors' bytes.
constexpr size_t kLengthBytes = 8;

std::string_view find_header(const MappedFile& file, const std::string& label) {
  const std::string_view text = file.text();
  require(!text.starts_with("version https://git-lfs"), label,
          "is a Git LFS pointer: fetch the weights with git lfs pull");
  require(text.size() > kLengthBytes, label, "is truncated");
  require(text[kLengthBytes] == '{', label, "is not a safetensors file");
  uint64_t length = 0;
  std::memcpy(&length, text.data(), kLengthBytes);
  require(length <= text.size() - kLengthBytes, label, "is truncated inside its header");
  return text.substr(kLengthBytes, length);
}

std::optional<Encoding> encoding_of(std::string_view type) {
  if (type == "F32") return Encoding::f32;
  if (type == "F16") return Encoding::f16;
  if (type == "BF16") return Encoding::bf16;
  return std::nullopt;
}

void check_size(const std::string& name, const Tensor& tensor) {
  const int64_t count = element_count(name, tensor.shape);
  const bool is_fp8 = tensor.type == "F8_E4M3";
  if (!tensor.encoding && tensor.type != "U32" && !is_fp8) return;  // never read
  const int64_t size = count * (tensor.encoding ? describe(*tensor.encoding).block_bytes
                                : is_fp8        ? 1
                                                : 4);
  if (size == std::ssize(tensor.bytes)) return;
  refuse_tensor(name,
                fmt::format("has {} bytes, but its shape needs {}", tensor.bytes.size(), size));
}

}  // namespace

void read_safetensors(const MappedFile& file, const std::string& label, TensorTable& table) {
  const std::string_view header_text = find_header(file, label);
  const Settings header = Settings::parse(header_text, "the header of " + label);
  const std::span<const std::byte> data = file.bytes().subspan(kLengthBytes + header_text.size());

  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (const std::string& name : header.keys()) {
    if (name == "__metadata__") continue;
    const Settings entry = header.section(name);
    const std::vector<int64_t> offsets = entry.sizes("data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      entry.reject("data_offsets", "is not a range");
    }
    if (offsets[1] > std::ssize(data)) {
      refuse(label, "is truncated: tensor " + quote(name) + " ends past the end of the file");
    }
    Tensor tensor{.type = entry.text("dtype"),
                  .shape = entry.sizes("shape"),
                  .bytes = data.subspan(offsets[0], offsets[1] - offsets[0])};
    tensor.encoding = encoding_of(tensor.type);
    check_size(name, tensor);
    table.add(name, std::move(tensor));
    ranges.emplace_back(offsets[0], offsets[1]);
  }
  std::ranges::sort(ranges);
  const auto overlap = [](const auto& a, const auto& b) { return a.second > b.first; };
  require(std::ranges::adjacent_find(ranges, overlap) == ranges.end(), label,
          "has tensors that overlap");
}

}  // namespace abba::decode
