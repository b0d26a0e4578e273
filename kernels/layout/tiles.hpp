#pragma once

// Which encodings have tiles. The order itself is described in kernels/formats/tile.hpp.

#include "kernels/formats/formats.hpp"

namespace abba::tile {

// Those of PQ2_0 and of the affine encodings.
inline constexpr int kCodeWords = 128;
inline constexpr int kCodeBytes = 4 * kCodeWords;

template <int kIndex>
ABBA_PORTABLE constexpr int bytes_from(Encoding encoding) {
  if constexpr (kIndex == kEncodingCount) {
    return 0;
  } else {
    constexpr auto kEncoding = static_cast<Encoding>(kIndex);
    return encoding == kEncoding ? kTileBytes<Format<kEncoding>> : bytes_from<kIndex + 1>(encoding);
  }
}

// 0 for an encoding that has no tiles.
ABBA_PORTABLE constexpr int bytes_of(Encoding encoding) { return bytes_from<0>(encoding); }
ABBA_PORTABLE constexpr bool exists_for(Encoding encoding) { return bytes_of(encoding) > 0; }

}  // namespace abba::tile
