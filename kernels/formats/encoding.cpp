#include "kernels/layout/encoding.hpp"

#include <array>

namespace abba {
namespace {

constexpr auto kDescriptors = std::to_array<Descriptor>({
    {Encoding::f32, "f32", 1, 4},
    {Encoding::f16, "f16", 1, 2},
    {Encoding::bf16, "bf16", 1, 2},
    {Encoding::pq2_0, "pq2_0", kTernaryWeights, kTernaryBytes},
    {Encoding::affine4_bf16, "affine4_bf16", kAffineWeights, kAffineBytes},
    {Encoding::affine4_f16, "affine4_f16", kAffineWeights, kAffineBytes},
    {Encoding::q4_0, "q4_0", 32, 18},
    {Encoding::q5_0, "q5_0", 32, 22},
    {Encoding::q5_1, "q5_1", 32, 24},
    {Encoding::q8_0, "q8_0", 32, 34},
    {Encoding::q4_k, "q4_k", 256, 144},
    {Encoding::q5_k, "q5_k", 256, 176},
    {Encoding::q6_k, "q6_k", 256, 210},
    {Encoding::tq1_0, "tq1_0", 256, 54},
    {Encoding::tq2_0, "tq2_0", 256, 66},
});

}  // namespace

std::span<const Descriptor> descriptors() { return kDescriptors; }

const Descriptor& describe(Encoding encoding) {
  return kDescriptors.at(static_cast<size_t>(encoding));
}

}  // namespace abba
