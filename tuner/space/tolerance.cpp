#include "tuner/space/tolerance.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace abba::tuner {
namespace {

constexpr size_t kMostResultBytes = size_t{1} << 30;
constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NumberFormat {
  NumberType type;
  const char* name;
  std::string_view in_npy;
  size_t bytes;
};
constexpr std::array<NumberFormat, 6> kNumberFormats{{{NumberType::kFloat16, "float16", "<f2", 2},
                                                      {NumberType::kBfloat16, "bfloat16", "", 2},
                                                      {NumberType::kFloat32, "float32", "<f4", 4},
                                                      {NumberType::kFloat64, "float64", "<f8", 8},
                                                      {NumberType::kInt32, "int32", "<i4", 4},
                                                      {NumberType::kInt64, "int64", "<i8", 8}}};

template <class T>
T load(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// A sign, five bits of exponent and ten of fraction.
double from_float16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits >> 15) != 0 ? -size : size;
}

double number_at(const char* bytes, NumberType type) {
  switch (type) {
    case NumberType::kFloat16: return from_float16(load<uint16_t>(bytes));
    case NumberType::kBfloat16: return std::bit_cast<float>(uint32_t{load<uint16_t>(bytes)} << 16);
    case NumberType::kFloat32: return load<float>(bytes);
    case NumberType::kInt32: return load<int32_t>(bytes);
    case NumberType::kInt64: return static_cast<double>(load<int64_t>(bytes));
    case NumberType::kFloat64: break;
  }
  return load<double>(bytes);
}

void add_numbers(const base::Json& json, Numbers& numbers) {
  if (json.is_number() || json.is_null()) {
    numbers.values.push_back(json.is_null() ? std::nan("") : json.get<double>());
    numbers.shape += '#';
  } else if (json.is_structured()) {
    numbers.shape += '[';
    for (const auto& item : json.items()) {
      if (json.is_object()) numbers.shape += base::to_text(item.key());
      add_numbers(item.value(), numbers);
    }
    numbers.shape += ']';
  } else {
    numbers.shape += base::to_text(json);
  }
}

}  // namespace

Tolerance parse_tolerance(const base::ConfigValue& typed) {
  typed.allow_keys({"absolute", "relative", "reference", "type"});
  if (!typed["absolute"] && !typed["relative"]) typed.refuse("needs 'absolute' or 'relative'");
  const auto bound = [&](const char* key) {
    const double value = typed[key] ? typed[key].number() : 0;
    if (value < 0) typed[key].refuse("takes a number from 0 up");
    return value;
  };
  Tolerance tolerance{bound("absolute"), bound("relative")};
  if (typed["reference"]) tolerance.reference = typed["reference"].text();
  if (typed["type"]) {
    base::ConfigValue::Words names(kNumberFormats.size());
    std::ranges::transform(kNumberFormats, names.begin(), &NumberFormat::name);
    const auto place = std::ranges::find(names, typed["type"].choice(names)) - names.begin();
    tolerance.raw_type = kNumberFormats.at(place).type;
  }
  return tolerance;
}

Numbers numbers_in_json(const base::Json& json) {
  Numbers numbers{Numbers::Encoding::kJson};
  add_numbers(json, numbers);
  return numbers;
}

Numbers numbers_in_text(std::string_view text) {
  constexpr std::string_view kGaps = " \t\r\n,";
  Numbers numbers;
  for (size_t at = 0; (at = text.find_first_not_of(kGaps, at)) != text.npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(kGaps, at) - at);
    const auto [end, error] = std::from_chars(word.begin() + (word[0] == '+' ? 1 : 0), word.end(),
                                              numbers.values.emplace_back());
    if (error != std::errc() || end != word.end()) {
      throw std::invalid_argument(fmt::format("'{:.100}' is not a number", word));
    }
    at += word.size();
  }
  return numbers;
}

// The magic, two bytes of version, the header's length, the header as a Python dict, and the data.
Numbers numbers_in_npy(std::string_view bytes) {
  constexpr size_t kLengthAt = 8;
  if (bytes.size() < kLengthAt + 4) throw std::invalid_argument("its .npy header breaks off");
  const bool first_version = bytes[kNpyMagic.size()] == 1;
  const char* length_bytes = bytes.data() + kLengthAt;
  const size_t length = first_version ? load<uint16_t>(length_bytes) : load<uint32_t>(length_bytes);
  bytes.remove_prefix(kLengthAt + (first_version ? 2 : 4));
  if (bytes.size() < length) throw std::invalid_argument("its .npy header breaks off");
  const std::string header(bytes.substr(0, length));

  std::string type, shape;
  RE2::PartialMatch(header, R"('descr': *'([^']+)')", &type);
  const auto format = std::ranges::find(kNumberFormats, type, &NumberFormat::in_npy);
  if (type.empty() || format == kNumberFormats.end()) {
    throw std::invalid_argument(
        fmt::format("its .npy type is '{:.20}', not <f2, <f4, <f8, <i4 or <i8", type));
  }
  if (!RE2::PartialMatch(header, "'fortran_order': *False") ||
      !RE2::PartialMatch(header, R"('shape': *\(([\d, ]*)\))", &shape)) {
    throw std::invalid_argument("its .npy header has no shape in C order");
  }
  Numbers numbers = numbers_in_raw(bytes.substr(length), format->type);
  numbers.encoding = Numbers::Encoding::kNpy;
  double count = 1;
  for (const double extent : numbers_in_text(shape).values) {
    count *= extent;
    numbers.shape += fmt::format("{},", extent);
  }
  if (count == static_cast<double>(numbers.values.size())) return numbers;
  throw std::invalid_argument(fmt::format("it has {} numbers, but its .npy shape is ({:.100})",
                                          numbers.values.size(), shape));
}

Numbers numbers_in_raw(std::string_view bytes, NumberType type) {
  const NumberFormat& format = *std::ranges::find(kNumberFormats, type, &NumberFormat::type);
  if (bytes.size() % format.bytes != 0) {
    throw std::invalid_argument(
        fmt::format("its {} bytes are no whole number of {}", bytes.size(), format.name));
  }
  Numbers numbers{.values = std::vector<double>(bytes.size() / format.bytes)};
  for (size_t i = 0; i < numbers.values.size(); ++i) {
    numbers.values[i] = number_at(bytes.data() + i * format.bytes, type);
  }
  return numbers;
}

Numbers numbers_in_file(const std::filesystem::path& path, std::optional<NumberType> raw_type) try {
  const std::string bytes = base::read_text_file(path, kMostResultBytes);
  if (bytes.starts_with(kNpyMagic)) return numbers_in_npy(bytes);
  if (path.extension() == ".json") return numbers_in_json(base::parse_json(bytes));
  if (raw_type) return numbers_in_raw(bytes, *raw_type);
  throw std::invalid_argument("it is neither .npy nor .json, so the tolerance needs a 'type'");
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(fmt::format("{}: {}", path.string(), error.what()));
}

std::optional<double> tolerance_used(const Numbers& result, const Numbers& reference,
                                     const Tolerance& tolerance) {
  if (result.values.empty()) throw std::invalid_argument("its result has no number");
  if (result.values.size() != reference.values.size()) {
    throw std::invalid_argument(fmt::format("its result has {} numbers, and the reference {}",
                                            result.values.size(), reference.values.size()));
  }
  if (result.encoding == reference.encoding && result.shape != reference.shape) {
    throw std::invalid_argument("its result differs from the reference in shape, keys or texts");
  }
  double used = 0;
  for (size_t i = 0; i < result.values.size(); ++i) {
    const double own = result.values[i], wanted = reference.values[i];
    if (own == wanted) continue;
    if (!std::isfinite(own) || !std::isfinite(wanted)) return std::nullopt;
    const double allowed = tolerance.absolute + tolerance.relative * std::abs(wanted);
    used = std::max(used, std::abs(own - wanted) / allowed);
  }
  // The database has no infinity, which is what a reference of 0 can give.
  return std::min(used, std::numeric_limits<double>::max());
}

}  // namespace abba::tuner
