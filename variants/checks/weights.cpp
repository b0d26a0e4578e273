// Checks of the two operations that make weights, and have no variants: relayout and fill.

#include <algorithm>

#include "kernels/formats/tile.hpp"
#include "kernels/layout/fixtures.hpp"
#include "kernels/layout/reference.hpp"
#include "variants/checks/checker.hpp"
#include "variants/checks/text.hpp"

namespace abba::checks {
namespace {

constexpr int64_t kWeightGuardBytes = 256;
constexpr std::byte kPoison = poison_of(Role::output);

Finding same_bytes(std::span<const std::byte> got, std::span<const std::byte> wanted) {
  const auto [at, other] = std::ranges::mismatch(got, wanted);
  if (at == got.end()) return {};
  return broken(text("byte ", at - got.begin(), " is ", std::to_integer<int>(*at), ", not ",
                     std::to_integer<int>(*other)));
}

// The `bytes` that `write` leaves in poisoned device memory. A write outside them throws.
Bytes written(Device& device, int64_t bytes, const std::function<void(std::byte*)>& write) {
  const Buffer memory = device.upload(Bytes(bytes + 2 * kWeightGuardBytes, kPoison));
  write(memory.get() + kWeightGuardBytes);
  const Bytes all = device.download(memory.get(), bytes + 2 * kWeightGuardBytes);
  if (std::count(all.begin(), all.begin() + kWeightGuardBytes, kPoison) != kWeightGuardBytes ||
      std::count(all.end() - kWeightGuardBytes, all.end(), kPoison) != kWeightGuardBytes) {
    throw std::runtime_error("a stray write in a guard region");
  }
  return {all.begin() + kWeightGuardBytes, all.end() - kWeightGuardBytes};
}

// Also checks that a second relayout changes nothing.
Bytes relaid(Device& device, Matrix shape, const Bytes& bytes, Order to) {
  const Buffer source = device.upload(bytes);
  const Matrix from = placed_at(shape, source.get());
  shape.order = to;
  return written(device, storage_bytes(shape), [&](std::byte* storage) {
    const Matrix once = device.relayout(from, to, storage);
    const Matrix twice = device.relayout(once, to, source.get());
    if (once.order != to || once.data != storage || twice.order != to || twice.data != storage) {
      throw std::runtime_error("the view is not of the storage, in the order asked for");
    }
  });
}

Finding check_fixture(Device& device, Encoding encoding, Order from, Order to) {
  const Bytes bytes = relaid(device, fixture_shape(encoding, from), fixture(encoding, from), to);
  const std::optional<std::string> problem = disagreement(bytes, encoding, to);
  return problem ? broken(*problem) : Finding{};
}

Bytes random_bytes(const Matrix& shape) {
  Bytes bytes(storage_bytes(shape));
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>(random_bits(shape.rows, i));
  }
  return bytes;
}

// Where each weight lands is checked through the kernel that reads panels.
Finding check_panels(Device& device, int rows, int blocks) {
  Matrix shape{Encoding::pq2_0, Order::canonical, rows, blocks * kTernaryWeights};
  const Bytes canonical = random_bytes(shape);
  const Bytes panels = relaid(device, shape, canonical, Order::panels);
  shape.order = Order::panels;
  return same_bytes(relaid(device, shape, panels, Order::canonical), canonical);
}

Finding check_tiles(Device& device, Encoding encoding, int rows, int blocks) {
  Matrix shape{encoding, Order::canonical, rows, blocks * describe(encoding).tile_weights};
  const Bytes canonical = random_bytes(shape);
  const Bytes tiles = relaid(device, shape, canonical, Order::tiles);
  shape.order = Order::tiles;
  Finding finding = same_bytes(reference::untiled(placed_at(shape, tiles.data())), canonical);
  finding.merge(same_bytes(relaid(device, shape, tiles, Order::canonical), canonical));

  shape.rows = round_up(rows, tile::kRows);
  const Bytes padded = reference::untiled(placed_at(shape, tiles.data()));
  shape.order = Order::canonical;
  for (int at = rows * shape.cols; at < shape.rows * shape.cols; ++at) {
    if (weight_at(placed_at(shape, padded.data()), at / shape.cols, at % shape.cols) != 0) {
      return broken("a row past the last has a weight other than 0");
    }
  }
  return finding;
}

Finding check_filled(Device& device, const Matrix& shape) {
  const auto fill_at = [&](std::byte* storage) {
    return fill_of(placed_at(shape, storage), 0xF111, 0.02F);
  };
  Bytes expected(storage_bytes(shape));
  cpu::fill(fill_at(expected.data()), {});
  return same_bytes(written(device, std::ssize(expected),
                            [&](std::byte* storage) { device.fill(fill_at(storage)); }),
                    expected);
}

}  // namespace

void check_relayout(Checker& checker) {
  Device& device = checker.device();
  for (const Encoding encoding : fixture_encodings()) {
    const std::string_view name = describe(encoding).name;
    checker.record("relayout", "block-major", text(name, ", from canonical order"), [&] {
      return check_fixture(device, encoding, Order::canonical, Order::block_major);
    });
    checker.record("relayout", "block-major", text(name, ", back to canonical order"), [&] {
      return check_fixture(device, encoding, Order::block_major, Order::canonical);
    });
  }
  for (const int rows : {1, 16, 41, 275}) {
    for (const int blocks : {1, 3, 11}) {
      checker.record("relayout", "panels", text(rows, " rows of ", blocks, " blocks"),
                     [&] { return check_panels(device, rows, blocks); });
      for (const Encoding encoding : computable_encodings()) {
        if (describe(encoding).tile_bytes == 0) continue;
        checker.record("relayout", "tiles",
                       text(rows, " rows of ", blocks, " tiles of ", describe(encoding).name),
                       [&] { return check_tiles(device, encoding, rows, blocks); });
      }
    }
  }
}

void check_fill(Checker& checker) {
  for (const Encoding encoding : computable_encodings()) {
    const Descriptor& descriptor = describe(encoding);
    for (const int rows : {1, 1031}) {
      const Matrix shape{encoding, Order::canonical, rows, 3 * descriptor.block_weights};
      checker.record("fill", "seeded", text(rows, " rows of ", descriptor.name),
                     [&] { return check_filled(checker.device(), shape); });
    }
  }
}

}  // namespace abba::checks
