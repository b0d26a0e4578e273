#pragma once

// What differs between the back ends above their kernels: how a schedule is replayed and profiled,
// and what there is to know about the device.

#include <functional>
#include <memory>

#include "decode/run/executable.hpp"
#include "sdk/worker.hpp"

namespace abba::decode {

class Runtime : public Compiler {
 public:
  // `rewind` makes it safe to run the pass again, and launches no kernel.
  virtual std::vector<sdk::KernelProfile> profile(const Schedule& schedule,
                                                  const std::function<void()>& rewind) = 0;

  [[nodiscard]] virtual sdk::Environment environment() const = 0;

  // Queues a little arithmetic at the peak rate, and returns its floating-point operations.
  virtual int64_t multiply_at_peak() = 0;

  // Adds the device's state to a run that has just ended.
  virtual void observe(sdk::Timing& /*timing*/) {}
};

std::unique_ptr<Runtime> make_cpu_runtime();
std::unique_ptr<Runtime> make_cuda_runtime(Device& device);

inline std::unique_ptr<Runtime> make_runtime([[maybe_unused]] Device& device) {
#ifdef ABBA_HAS_CUDA
  if (device.capabilities().backend == Backend::cuda) return make_cuda_runtime(device);
#endif
  return make_cpu_runtime();
}

}  // namespace abba::decode
