#pragma once

// Moves a block-quantized matrix between canonical order and a kernel's. It happens once, at load.

#include "kernels/common/views.hpp"
#include "kernels/formats/matrix.hpp"

namespace abba {

// Each returns a view of `from` in order `to`. A matrix that is in that order already comes back as
// it is, and `storage` is not touched. Otherwise one of the two orders is canonical, and `storage`
// is a separate buffer with room for the result's storage_bytes().
namespace cpu {
Matrix relayout(const Matrix& from, Order to, std::byte* storage, Queue queue = {});
}
namespace cuda {
Matrix relayout(const Matrix& from, Order to, std::byte* storage, Queue queue);
}

}  // namespace abba
