#pragma once

// What code that serves both back ends needs of one: memory, a queue and a clock.

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/fill/fill.hpp"
#include "kernels/formats/matrix.hpp"

namespace abba {

enum class Backend : uint8_t { cpu, cuda };

struct Capabilities {
  Backend backend = Backend::cpu;
  int architecture = 0;  // that the kernels were compiled for: 90 for sm_90; 0 on the CPU
  int multiprocessors = 0;
  int shared_bytes = 0;  // the most that one block may ask for
  bool avx512 = false;
  bool shared_with_others = false;  // under MPS, or if another open Device has the card
  float bytes_per_cycle = 0;        // the memory's peak rate, for one SM at its peak clock
  bool wgmma = false;               // only Hopper has it, and no later card
};

// The device stays usable after it.
struct OutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Device memory, aligned to 256 bytes, and not initialized.
using Buffer = std::unique_ptr<std::byte, void (*)(std::byte*)>;

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Capabilities capabilities() const = 0;
  [[nodiscard]] virtual Queue queue() const = 0;
  [[nodiscard]] virtual int64_t free_bytes() const = 0;
  // The last-level cache.
  [[nodiscard]] virtual int64_t cache_bytes() const = 0;

  [[nodiscard]] virtual Buffer allocate(int64_t bytes) = 0;

  // These are ordered on the queue. Either side of a copy may be in host memory, which the caller
  // may reuse or read as soon as the call returns.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void clear(void* to, int64_t bytes, uint8_t value = 0) = 0;
  virtual void fill(const Fill& fill) = 0;
  virtual Matrix relayout(const Matrix& from, Order to, std::byte* storage) = 0;
  // Reads `bytes` (a multiple of 256) as fast as the device can, to measure its bandwidth.
  virtual void stream_through(const std::byte* data, int64_t bytes) = 0;

  // Waits for the queue, and throws if a kernel on it faulted.
  virtual void synchronize() = 0;
  // The seconds that the device spends on what `work` queues, waiting for it.
  virtual double time(const std::function<void()>& work) = 0;

  template <class T>
  [[nodiscard]] Buffer upload(const std::vector<T>& values) {
    const auto bytes = static_cast<int64_t>(values.size() * sizeof(T));
    Buffer buffer = allocate(bytes);
    copy(buffer.get(), values.data(), bytes);
    return buffer;
  }

  template <class T>
  [[nodiscard]] std::vector<T> download(const T* from, int64_t count) {
    std::vector<T> values(count);
    copy(values.data(), from, count * static_cast<int64_t>(sizeof(T)));
    return values;
  }
};

// "cpu", "cuda:N", or "auto": the first GPU if there is one, else the CPU. A device that is not
// there is a std::invalid_argument that says why.
std::unique_ptr<Device> open_device(const std::string& name);

// The best streaming-read rate, in bytes a second, over a buffer far larger than the cache.
double measure_bandwidth(Device& device);

}  // namespace abba
