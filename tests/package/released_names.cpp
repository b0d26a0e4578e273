// Every header path that a release has installed, and names, values and field orders in them that
// programs may rest on. `check` compiles it against the package.

#include "decode/cell.hpp"
#include "decode/engine.hpp"
#include "kernels/attention/attention.hpp"
#include "kernels/chain/chain.hpp"
#include "kernels/common/paging.hpp"
#include "kernels/common/portable.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/scalar.hpp"
#include "kernels/common/views.hpp"
#include "kernels/delta_net/delta_net.hpp"
#include "kernels/device/device.hpp"
#include "kernels/embed/embed.hpp"
#include "kernels/fill/fill.hpp"
#include "kernels/gemv/gemv.hpp"
#include "kernels/layout/encoding.hpp"
#include "kernels/layout/fixtures.hpp"
#include "kernels/layout/matrix.hpp"
#include "kernels/layout/relayout.hpp"
#include "kernels/layout/tiles.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/pool_write/pool_write.hpp"
#include "kernels/sample/sample.hpp"
#include "kernels/translate/translate.hpp"
#include "variants/call.hpp"
#include "variants/catalogue.hpp"
#include "variants/dispatch.hpp"
#include "variants/fingerprint.hpp"
#include "variants/registry.hpp"
#include "variants/table/json_table.hpp"
#include "variants/table/table.hpp"

namespace abba {

static_assert(Encoding::pq2_0 == Encoding{3} && Encoding::q8_0 == Encoding{9} &&
              Encoding::tq2_0 == Encoding{14});
static_assert(Order::panels == Order{3} && Epilogue::gelu_gate == Epilogue{3});
// A new operation goes at the end.
template <size_t... kIndex>
std::variant<std::variant_alternative_t<kIndex, Call>...> first_of_call(
    std::index_sequence<kIndex...>);
static_assert(std::is_same_v<decltype(first_of_call(std::make_index_sequence<9>())),
                             std::variant<Gemv, Norm, GatedNorm, Embed, Translate, PoolWrite,
                                          Attention, DeltaNet, Sample>>);

static_assert(is_dense(Encoding::bf16) && is_affine(Encoding::affine4_f16) &&
              scalar_of(Encoding::pq2_0) == Scalar::f16);
static_assert(kTernaryBytes == 34 && kAffineWeights == 64);
static_assert(tile::exists_for(Encoding::pq2_0) && !tile::exists_for(Encoding::f16));
static_assert(tile::bytes_of(Encoding::affine4_bf16) == tile::Affine::kBytes);
static_assert(tile::Ternary::kBytes == tile::kCodeBytes + 2 * tile::kRows * tile::Ternary::kPlanes);
static_assert(tile::Ternary::word_of(9, 5) == 21 && tile::Affine::bit_of(0, 3) == 20);

constexpr Descriptor kDescriptor{Encoding::f32, "f32", 1, 4};
static_assert(kDescriptor.block_bytes == 4);
constexpr Gemv kGemv{{}, {}, {}, nullptr, {}, 7, Epilogue::soft_cap, 30};
static_assert(kGemv.rows == 7 && kGemv.cap == 30);

}  // namespace abba
