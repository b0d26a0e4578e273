#pragma once

// Reads a GPU's state through NVML, which comes with the driver and is loaded at run time.

#include <cuda_runtime_api.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "profiler/device_state.hpp"

namespace abba::profiler {

// As nvidia-smi writes a card's: "GPU-" and five groups of hex digits.
std::string uuid_of(const cudaDeviceProp& device);

// It never fails: without NVML, everything is unknown.
class DeviceMonitor {
 public:
  // By UUID, because CUDA and NVML number devices differently.
  explicit DeviceMonitor(const std::string& uuid);
  ~DeviceMonitor();

  // As NVML has it, which for a MIG instance begins with "MIG-".
  const std::string& uuid() const;
  std::optional<std::string> driver_version() const;

  // Meant to follow every run. This process must already have its context on the device.
  DeviceState read();

 private:
  class Nvml;
  std::unique_ptr<Nvml> nvml_;
  std::optional<int> other_processes_;
  std::chrono::steady_clock::time_point next_process_count_;
};

}  // namespace abba::profiler
