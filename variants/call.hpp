#pragma once

// A call of any operation, and the words that identify its kind in records and dispatch tables.

#include <string>
#include <variant>

#include "kernels/attention/attention.hpp"
#include "kernels/delta_net/delta_net.hpp"
#include "kernels/embed/embed.hpp"
#include "kernels/experts/experts.hpp"
#include "kernels/gemv/gemv.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/pool_write/pool_write.hpp"
#include "kernels/sample/sample.hpp"
#include "kernels/translate/translate.hpp"

namespace abba {

using Call = std::variant<Gemv, Norm, GatedNorm, Embed, Translate, PoolWrite, Attention, DeltaNet,
                          Sample, Route, ExpertGemv>;

// It leaves out the batch and the context, which belong to the cell.
struct Signature {
  std::string operation;  // "ternary_gemv", "add_rms"
  std::string shape;      // "5120x17408"
  std::string types;      // "pq2_0,f16,f32"

  bool operator==(const Signature&) const = default;
};

// The operation of a GEMV with such weights.
const char* gemv_operation_of(EncodingKind kind);

// Reads a call's shape, and which of its optional pointers are given; never what they point to.
Signature signature_of(const Call& call);

}  // namespace abba
