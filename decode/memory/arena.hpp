#pragma once

// Device memory that lives as long as its owner.

#include <fmt/format.h>

#include <span>
#include <vector>

#include "kernels/common/require.hpp"
#include "kernels/device/device.hpp"

namespace abba::decode {

// A CPU would grant the memory and kill the process later, so ask first.
inline void require_room(const Device& device, int64_t bytes, std::string_view what) {
  const int64_t free = device.free_bytes();
  if (bytes <= free) return;
  throw OutOfMemory(fmt::format("not enough memory for {}: {:.2f} GB, and {} has {:.2f} GB free",
                                what, static_cast<double>(bytes) / 1e9, device.name(),
                                static_cast<double>(free) / 1e9));
}

class Arena {
 public:
  explicit Arena(Device& device) : device_(device) {}

  template <class T>
  std::span<T> allocate(std::initializer_list<int64_t> extents, std::string_view what) {
    const int64_t count = checked_product(extents, what);
    const int64_t bytes = checked_product({count, sizeof(T)}, what);
    require_room(device_, bytes, what);
    buffers_.push_back(device_.allocate(bytes));
    device_.clear(buffers_.back().get(), bytes);
    return {reinterpret_cast<T*>(buffers_.back().get()), static_cast<size_t>(count)};
  }

  template <class T>
  std::span<T> upload(const std::vector<T>& values) {
    buffers_.push_back(device_.upload(values));
    return {reinterpret_cast<T*>(buffers_.back().get()), values.size()};
  }

 private:
  Device& device_;
  std::vector<Buffer> buffers_;
};

}  // namespace abba::decode
