#pragma once

// A small matrix of each block-quantized encoding, in both block orders. A converter in another
// repository can relay out the canonical bytes, and ask whether it agrees with this library.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/formats/matrix.hpp"

namespace abba {

// More than one block a row, and not square: either would hide a mix-up of the two extents.
inline constexpr int kFixtureRows = 5;
inline constexpr int kFixtureBlocks = 3;

// The encodings that have fixtures. Any other, tiles or panels is a std::invalid_argument below.
std::vector<Encoding> fixture_encodings();

// The fixture's shape, with no data.
Matrix fixture_shape(Encoding encoding, Order order);

// The bytes never change between releases. No two blocks are alike; they are not useful weights.
std::vector<std::byte> fixture(Encoding encoding, Order order);

// Nothing if `bytes` are the fixture in `order`; otherwise a line about the first misplaced block.
std::optional<std::string> disagreement(std::span<const std::byte> bytes, Encoding encoding,
                                        Order order);

}  // namespace abba
