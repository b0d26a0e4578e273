#include "decode/model/gguf_file.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "decode/model/assemble.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kMaxEntries = 1 << 16;  // of the metadata, and of the tensor list
constexpr int64_t kMaxHeaderBytes = int64_t{256} << 20;
constexpr int kDefaultAlignment = 32;

enum class Value : uint32_t { u8, i8, u16, i16, u32, i32, f32, flag, text, array, u64, i64, f64 };

// PQ2_0's number in older files. Mainline llama.cpp gives it to a block of 64 weights in 18 bytes.
constexpr uint32_t kSharedTernaryType = 42;

class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] int64_t position() const { return position_; }

  std::string_view take(uint64_t size) {
    require(size <= bytes_.size() - position_, "the file", "is truncated inside its header");
    const std::string_view taken = bytes_.substr(position_, size);
    position_ += static_cast<int64_t>(size);
    require(position_ <= kMaxHeaderBytes, "the header", "is larger than the limit of 256 MiB");
    return taken;
  }

  template <class T>
  T read() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view read_text() { return take(read<uint64_t>()); }

 private:
  std::string_view bytes_;
  int64_t position_ = 0;
};

json read_scalar(Cursor& cursor, Value type, std::string_view key) {
  switch (type) {
    case Value::u8: return cursor.read<uint8_t>();
    case Value::i8: return cursor.read<int8_t>();
    case Value::u16: return cursor.read<uint16_t>();
    case Value::i16: return cursor.read<int16_t>();
    case Value::u32: return cursor.read<uint32_t>();
    case Value::i32: return cursor.read<int32_t>();
    case Value::u64: return cursor.read<uint64_t>();
    case Value::i64: return cursor.read<int64_t>();
    case Value::f32: return cursor.read<float>();
    case Value::f64: return cursor.read<double>();
    case Value::flag: return cursor.read<uint8_t>() != 0;
    case Value::text: return cursor.read_text();
    case Value::array: refuse(quote(key), "is an array of arrays, which abba does not support");
  }
  refuse(quote(key), "has the unknown value type " + std::to_string(static_cast<uint32_t>(type)));
}

json read_value(Cursor& cursor, std::string_view key) {
  const auto type = cursor.read<Value>();
  if (type != Value::array) return read_scalar(cursor, type, key);
  const auto element = cursor.read<Value>();
  const auto size = cursor.read<uint64_t>();
  const bool kept = size <= kMaxLayers && key.find(".attention.") != std::string_view::npos;
  json values = json::array();
  for (uint64_t i = 0; i < size; ++i) {
    json value = read_scalar(cursor, element, key);
    if (kept) values.push_back(std::move(value));
  }
  return values;
}

Settings read_metadata(Cursor& cursor, int64_t count) {
  json metadata = json::object();
  for (int64_t i = 0; i < count; ++i) {
    const std::string key(cursor.read_text());
    if (metadata.contains(key)) refuse(quote(key), "appears twice");
    metadata[key] = read_value(cursor, key);
  }
  return Settings(std::move(metadata));
}

struct Entry {
  std::string name;
  Shape shape;
  uint32_t type = 0;
  int64_t offset = 0;  // from the start of the data
};

Entry read_entry(Cursor& cursor) {
  Entry entry{.name = std::string(cursor.read_text())};
  const auto rank = cursor.read<uint32_t>();
  if (rank < 1 || rank > 4) refuse_tensor(entry.name, "does not have 1 to 4 dimensions");
  entry.shape.resize(rank);
  for (uint32_t axis = rank; axis-- > 0;) entry.shape[axis] = cursor.read<int64_t>();
  entry.type = cursor.read<uint32_t>();
  entry.offset = cursor.read<int64_t>();
  return entry;
}

std::optional<Encoding> encoding_of(uint32_t type) {
  if (type == kSharedTernaryType) return Encoding::pq2_0;
  for (const Descriptor& format : descriptors()) {
    if (std::cmp_equal(format.gguf_type, type) && is_computable(format.encoding)) {
      return format.encoding;
    }
  }
  return std::nullopt;
}

// For messages, which also name types that abba has never heard of.
std::string type_name(uint32_t type) {
  static const std::map<uint32_t, std::string_view> kNames = {
      {0, "F32"},     {1, "F16"},      {2, "Q4_0"},   {3, "Q4_1"},    {6, "Q5_0"},
      {7, "Q5_1"},    {8, "Q8_0"},     {9, "Q8_1"},   {10, "Q2_K"},   {11, "Q3_K"},
      {12, "Q4_K"},   {13, "Q5_K"},    {14, "Q6_K"},  {15, "Q8_K"},   {16, "IQ2_XXS"},
      {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"},
      {22, "IQ2_S"},  {23, "IQ4_XS"},  {28, "F64"},   {29, "IQ1_M"},  {30, "BF16"},
      {34, "TQ1_0"},  {35, "TQ2_0"},   {39, "MXFP4"}, {40, "NVFP4"},  {41, "Q1_0"},
      {42, "Q2_0"},   {142, "PQ2_0"}};
  const auto found = kNames.find(type);
  return found == kNames.end() ? std::to_string(type) : std::string(found->second);
}

bool cannot_be_pq2_0(const Entry& entry, int64_t room, int64_t alignment) {
  const int64_t blocks = element_count(entry.name, entry.shape) / kTernaryWeights;
  return entry.shape.back() % kTernaryWeights != 0 ||
         room > round_up(blocks * kTernaryBytes, alignment);
}

Tensor place(const Entry& entry, std::span<const std::byte> room, bool last, Encoding shared_type) {
  const int64_t count = element_count(entry.name, entry.shape);
  Tensor tensor{
      .type = type_name(entry.type), .encoding = encoding_of(entry.type), .shape = entry.shape};
  if (!tensor.encoding) return tensor;
  if (entry.type == kSharedTernaryType) tensor.encoding = shared_type;
  const Descriptor& block = describe(*tensor.encoding);
  const int64_t size = count / block.block_weights * block.block_bytes;
  require_multiple(entry.shape.back(), block.block_weights,
                   "the width of tensor " + quote(entry.name));
  if (size > std::ssize(room)) {
    refuse_tensor(entry.name, last ? "is truncated" : "overlaps the next tensor");
  }
  tensor.bytes = room.first(size);
  return tensor;
}

TensorTable place_all(std::vector<Entry> entries, std::span<const std::byte> data,
                      int64_t alignment) {
  std::ranges::sort(entries, {}, &Entry::offset);
  for (const Entry& entry : entries) {
    if (entry.offset < 0 || entry.offset % alignment != 0) {
      refuse_tensor(entry.name, "has a negative or unaligned offset");
    }
    if (entry.offset > std::ssize(data)) {
      refuse("the file", "is truncated before tensor " + quote(entry.name));
    }
  }
  // Up to the next tensor or the end of the file: the format stores no sizes.
  const auto room_of = [&](size_t i) {
    const int64_t end = i + 1 == entries.size() ? std::ssize(data) : entries[i + 1].offset;
    return data.subspan(entries[i].offset, end - entries[i].offset);
  };
  // Padding can hide the difference in a small tensor, so any one decides for the file.
  Encoding shared_type = Encoding::pq2_0;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].type == kSharedTernaryType &&
        cannot_be_pq2_0(entries[i], std::ssize(room_of(i)), alignment)) {
      shared_type = Encoding::q2_0;
    }
  }
  TensorTable table;
  for (size_t i = 0; i < entries.size(); ++i) {
    table.add(entries[i].name, place(entries[i], room_of(i), i + 1 == entries.size(), shared_type));
  }
  return table;
}

}  // namespace

GgufFile read_gguf(const MappedFile& file) {
  require(file.text().starts_with("GGUF"), "the file",
          "is not GGUF; name a .gguf file, a config.json or a checkpoint's folder");
  Cursor cursor(file.text());
  cursor.take(4);
  require_within(cursor.read<uint32_t>(), 2, 3, "the little-endian GGUF version");
  const auto tensor_count = cursor.read<int64_t>();
  const auto setting_count = cursor.read<int64_t>();
  require_within(tensor_count, 0, kMaxEntries, "the number of tensors");
  require_within(setting_count, 0, kMaxEntries, "the number of metadata entries");

  const Settings metadata = read_metadata(cursor, setting_count);
  std::vector<Entry> entries(tensor_count);
  for (Entry& entry : entries) entry = read_entry(cursor);

  const int64_t alignment = metadata.count("general.alignment", kDefaultAlignment);
  if (!std::has_single_bit(static_cast<uint64_t>(alignment))) {
    metadata.reject("general.alignment", "is not a power of two");
  }
  if (entries.empty()) return {metadata, {}};  // as the first of several parts may be
  const int64_t start = round_up(cursor.position(), alignment);
  require(start <= std::ssize(file.bytes()), "the file", "is truncated after its header");
  return {metadata, place_all(std::move(entries), file.bytes().subspan(start), alignment)};
}

}  // namespace abba::decode
