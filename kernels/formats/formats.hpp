#pragma once

// Every encoding's format. An encoding that has no line here does not compile.

#include <concepts>
#include <string>

#include "kernels/common/require.hpp"
#include "kernels/formats/format.hpp"

// Blocks that no kernel reads need no file: a name, weights, bytes and the GGUF type say it all.
#define ABBA_OPAQUE_FORMAT(name, weights, bytes, gguf_type)            \
  template <>                                                          \
  struct abba::Format<abba::Encoding::name>                            \
      : Blocks<Encoding::name, EncodingKind::opaque, weights, bytes> { \
    static constexpr char kName[] = #name;                             \
    static constexpr int kGgufType = gguf_type;                        \
  };

// clang-format off
#include "kernels/formats/dense.hpp"
#include "kernels/formats/pq2_0.hpp"
#include "kernels/formats/affine4.hpp"
#include "kernels/formats/q2_0.hpp"
#include "kernels/formats/q4_0.hpp"
#include "kernels/formats/q4_1.hpp"
#include "kernels/formats/q5_0.hpp"
#include "kernels/formats/q5_1.hpp"
#include "kernels/formats/q8_0.hpp"
#include "kernels/formats/q2_k.hpp"
#include "kernels/formats/q3_k.hpp"
#include "kernels/formats/q4_k.hpp"
#include "kernels/formats/q5_k.hpp"
#include "kernels/formats/q6_k.hpp"
#include "kernels/formats/iq4_nl.hpp"
#include "kernels/formats/iq4_xs.hpp"
#include "kernels/formats/mxfp4.hpp"
#include "kernels/formats/fp8_e4m3.hpp"
ABBA_OPAQUE_FORMAT(tq1_0, 256, 54, 34)
ABBA_OPAQUE_FORMAT(tq2_0, 256, 66, 35)
// clang-format on

#undef ABBA_OPAQUE_FORMAT

// Marks `template <Encoding> void kernel(...)`, which a kernel of the same name calls for each
// encoding. It stays a function of its own with all that it calls inside it, so that it has a
// fingerprint of its own, which no other format's code can change. The host side of CUDA sources is
// compiled without inlining, to the same end.
#ifdef __CUDACC__
#define ABBA_PER_FORMAT __attribute__((used, noinline))
#else
#define ABBA_PER_FORMAT __attribute__((used, noinline, flatten))
#endif

namespace abba {

// Returns visit(Format<encoding>{}). The visitor's constraint says which formats it takes, as in
// []<Tiled F>(F) {...}, and any other is refused as `field`.
template <class Result = void, int kIndex = 0, class Visit>
Result with_format(Encoding encoding, std::string_view field, const Visit& visit) {
  if constexpr (kIndex == kEncodingCount) {
    refuse(field, "is " + std::string(describe(encoding).name) + ", which this cannot read");
  } else {
    using F = Format<static_cast<Encoding>(kIndex)>;
    if constexpr (std::invocable<Visit, F>) {
      if (encoding == F::kEncoding) return visit(F{});
    }
    return with_format<Result, kIndex + 1>(encoding, field, visit);
  }
}

}  // namespace abba
