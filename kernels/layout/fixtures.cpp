#include "kernels/layout/fixtures.hpp"

#include <algorithm>

#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace abba {
namespace {

constexpr int kBlocks = kFixtureRows * kFixtureBlocks;

bool has_fixture(Encoding encoding) {
  return !is_dense(encoding) && describe(encoding).scale_bytes == 0;
}

// The canonical index of the block that belongs at `place`.
int block_at(int place, Order order) {
  if (order == Order::canonical) return place;
  return place % kFixtureRows * kFixtureBlocks + place / kFixtureRows;
}

std::vector<std::byte> block_bytes(Encoding encoding, int block) {
  std::vector<std::byte> bytes(describe(encoding).block_bytes);
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<std::byte>(random_bits(block, i));
  return bytes;
}

std::string block_name(int block) {
  return "block " + std::to_string(block % kFixtureBlocks) + " of row " +
         std::to_string(block / kFixtureBlocks);
}

std::string identify(std::span<const std::byte> bytes, Encoding encoding) {
  for (int block = 0; block < kBlocks; ++block) {
    if (std::ranges::equal(bytes, block_bytes(encoding, block))) return block_name(block);
  }
  return "bytes of no block of the fixture";
}

}  // namespace

std::vector<Encoding> fixture_encodings() {
  std::vector<Encoding> encodings;
  for (const Descriptor& descriptor : descriptors()) {
    if (has_fixture(descriptor.encoding)) encodings.push_back(descriptor.encoding);
  }
  return encodings;
}

Matrix fixture_shape(Encoding encoding, Order order) {
  require(has_fixture(encoding), "encoding", "has no fixture: it has only one block order");
  require(order == Order::canonical || order == Order::block_major, "order",
          "has no fixture: it does not keep blocks whole");
  return {encoding, order, kFixtureRows, kFixtureBlocks * describe(encoding).block_weights};
}

std::vector<std::byte> fixture(Encoding encoding, Order order) {
  std::vector<std::byte> bytes(data_bytes(fixture_shape(encoding, order)));
  auto next = bytes.begin();
  for (int place = 0; place < kBlocks; ++place) {
    next = std::ranges::copy(block_bytes(encoding, block_at(place, order)), next).out;
  }
  return bytes;
}

std::optional<std::string> disagreement(std::span<const std::byte> bytes, Encoding encoding,
                                        Order order) {
  const int64_t size = data_bytes(fixture_shape(encoding, order));
  if (std::ssize(bytes) != size) {
    return "there are " + std::to_string(bytes.size()) + " bytes, and the fixture has " +
           std::to_string(size);
  }
  for (int place = 0; place < kBlocks; ++place) {
    const auto found = bytes.subspan(place * size / kBlocks, size / kBlocks);
    const int block = block_at(place, order);
    if (std::ranges::equal(found, block_bytes(encoding, block))) continue;
    return "place " + std::to_string(place) + " should hold " + block_name(block) + ", and holds " +
           identify(found, encoding);
  }
  return std::nullopt;
}

}  // namespace abba
