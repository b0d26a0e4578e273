#include "kernels/formats/encoding.hpp"

#include <array>
#include <utility>

#include "kernels/formats/formats.hpp"

namespace abba {
namespace {

template <class F>
constexpr Descriptor descriptor_of() {
  static_assert(is_dense(F::kEncoding) == (F::kKind == EncodingKind::dense));
  static_assert(is_affine(F::kEncoding) == (F::kKind == EncodingKind::affine));
  return {F::kEncoding, F::kName,      F::kWeights,     F::kBytes,      F::kGgufType,
          F::kKind,     kTileBytes<F>, kTileWeights<F>, F::kScaleBytes, F::kBiasBytes};
}

template <int... kIndex>
constexpr auto all_descriptors(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{descriptor_of<Format<static_cast<Encoding>(kIndex)>>()...};
}

constexpr auto kDescriptors = all_descriptors(std::make_integer_sequence<int, kEncodingCount>());

}  // namespace

std::span<const Descriptor> descriptors() { return kDescriptors; }

const Descriptor& describe(Encoding encoding) {
  return kDescriptors.at(static_cast<size_t>(encoding));
}

bool is_computable(Encoding encoding) { return describe(encoding).kind != EncodingKind::opaque; }

int sum_group_of(Encoding encoding) { return is_affine(encoding) ? kAffineWeights : 0; }

}  // namespace abba
