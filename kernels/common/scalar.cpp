#include "kernels/common/scalar.hpp"

#include <bit>
#include <cstddef>
#include <cstring>

#include "kernels/common/rounding.hpp"

namespace abba {
namespace {

float from_f16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t rest = (bits & 0x7FFFU) << 13;
  if ((bits & 0x7C00U) == 0x7C00U) return std::bit_cast<float>(sign | 0x7F800000U | rest);
  return std::bit_cast<float>(sign | rest) * 0x1p112F;  // rebiases subnormals too
}

}  // namespace

std::string_view name_of(Scalar type) {
  return type == Scalar::f32 ? "f32" : type == Scalar::f16 ? "f16" : "bf16";
}

double unit_roundoff(Scalar type) {
  return type == Scalar::f32 ? 0x1p-24 : type == Scalar::f16 ? 0x1p-11 : 0x1p-8;
}

float load_scalar(const void* array, Scalar type, int64_t index) {
  const std::byte* at = static_cast<const std::byte*>(array) + index * size_of(type);
  if (type == Scalar::f32) {
    float value = 0;
    std::memcpy(&value, at, sizeof value);
    return value;
  }
  uint16_t bits = 0;
  std::memcpy(&bits, at, sizeof bits);
  return type == Scalar::f16 ? from_f16(bits) : std::bit_cast<float>(uint32_t{bits} << 16);
}

void store_scalar(void* array, Scalar type, int64_t index, float value) {
  std::byte* at = static_cast<std::byte*>(array) + index * size_of(type);
  if (type == Scalar::f32) {
    std::memcpy(at, &value, sizeof value);
    return;
  }
  const uint16_t bits = type == Scalar::f16 ? f16_bits_of(value) : bf16_bits_of(value);
  std::memcpy(at, &bits, sizeof bits);
}

float round_to(Scalar type, float value) {
  float storage = 0;
  store_scalar(&storage, type, 0, value);
  return load_scalar(&storage, type, 0);
}

}  // namespace abba
