#pragma once

// How far a command's numeric result may be from a reference (docs/tuning-commands.md). Refusals
// are std::invalid_argument.

#include <optional>

#include "base/config_file.hpp"

namespace abba::tuner {

enum class NumberType { kFloat16, kBfloat16, kFloat32, kFloat64, kInt32, kInt64 };

struct Tolerance {
  double absolute = 0, relative = 0;
  std::string reference;               // A file. Empty: the result of the space's default.
  std::optional<NumberType> raw_type;  // Of a file that is neither .npy nor .json.
};

// From a space's key "tolerance".
Tolerance parse_tolerance(const base::ConfigValue& typed);

struct Numbers {
  enum class Encoding { kJson, kNpy, kList };

  Encoding encoding = Encoding::kList;
  std::string shape;  // All that is no number. It is compared within one encoding.
  std::vector<double> values;
};

// Null counts as NaN, since that is what a program's NaN is read as.
Numbers numbers_in_json(const base::Json& json);
// Parted by spaces or commas.
Numbers numbers_in_text(std::string_view text);
Numbers numbers_in_npy(std::string_view bytes);
// Little-endian.
Numbers numbers_in_raw(std::string_view bytes, NumberType type);
Numbers numbers_in_file(const std::filesystem::path& path, std::optional<NumberType> raw_type);

// The largest |result - reference| / (absolute + relative * |reference|), so 1 is the limit. Empty
// if there is a NaN, or an infinity that only one has. Refuses results of another size or shape.
std::optional<double> tolerance_used(const Numbers& result, const Numbers& reference,
                                     const Tolerance& tolerance);

}  // namespace abba::tuner
