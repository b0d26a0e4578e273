#pragma once

#include <vector>

#include "kernels/formats/matrix.hpp"

namespace abba::reference {

// The canonical storage of a tiled matrix in host memory, read code by code.
std::vector<std::byte> untiled(const Matrix& matrix);

}  // namespace abba::reference
