#include <algorithm>
#include <charconv>
#include <limits>

#include "kernels/common/require.hpp"
#include "kernels/device/backends.hpp"

namespace abba {

#ifndef ABBA_HAS_CUDA
std::string cuda::absence() { return "this build has no CUDA back end"; }
std::optional<int> cuda::first_supported_device() { return std::nullopt; }
std::unique_ptr<Device> cuda::open_device(int /*index*/) { refuse("device", absence()); }
#endif

std::unique_ptr<Device> open_device(const std::string& name) {
  if (name == "cpu") return cpu::open_device();
  if (name == "auto") {
    const std::optional<int> gpu = cuda::first_supported_device();
    return gpu ? cuda::open_device(*gpu) : cpu::open_device();
  }

  constexpr std::string_view kPrefix = "cuda:";
  const char* end = name.data() + name.size();
  int index = -1;
  if (!name.starts_with(kPrefix) ||
      std::from_chars(name.data() + kPrefix.size(), end, index).ptr != end || index < 0) {
    refuse("device '" + name + "'", "is none of auto, cpu and cuda:N");
  }
  if (const std::string why = cuda::absence(); !why.empty()) {
    refuse("device " + name, "is not available: " + why);
  }
  return cuda::open_device(index);
}

double measure_bandwidth(Device& device) {
  constexpr int64_t kMiB = 1 << 20;
  constexpr int kPasses = 8;
  // A GPU needs a long read to hide its launch, which would understate the roofline.
  const int64_t least = (device.capabilities().backend == Backend::cuda ? 4096 : 256) * kMiB;
  const int64_t bytes =
      std::min(std::max(least, 4 * device.cache_bytes()), device.free_bytes() / 2) / kMiB * kMiB;
  const Buffer buffer = device.allocate(bytes);
  device.clear(buffer.get(), bytes, 0x5A);
  double seconds = std::numeric_limits<double>::infinity();
  for (int pass = 0; pass < kPasses; ++pass) {
    seconds = std::min(seconds, device.time([&] { device.stream_through(buffer.get(), bytes); }));
  }
  return static_cast<double>(bytes) / seconds;
}

}  // namespace abba
