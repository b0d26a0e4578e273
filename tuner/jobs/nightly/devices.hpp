#pragma once

#include "tuner/jobs/nightly/night_file.hpp"

namespace abba::tuner {

// Where a night's workers run. Both fields are empty for the CPU.
struct Processor {
  std::string visible;  // Its name in CUDA_VISIBLE_DEVICES.
  std::string kind;     // Such as "NVIDIA H200"; kAnyGpu if it is not known.

  bool is_gpu() const { return !visible.empty(); }
  // Whether it can take a cell that is meant for this kind of GPU.
  bool suits(const std::string& gpu) const;
  // Throws if this is a GPU, and the worker does not show that it runs on one.
  void require_use(const sdk::Environment& environment) const;
};

// If none does, the CPU.
Processor first_that_suits(const std::vector<Processor>& processors, const std::string& gpu);

// By UUID, in the order of nvidia-smi, which is that of the PCI bus.
std::vector<Processor> installed_gpus();

// Whose order the numbers in CUDA_VISIBLE_DEVICES are in. CUDA's is fastest first, unless
// CUDA_DEVICE_ORDER says otherwise; Slurm's is that of the bus.
enum class Numbering { kCuda, kBus };

// The chosen ones among those that nvidia-smi lists and CUDA_VISIBLE_DEVICES leaves. A missing GPU
// is a std::runtime_error.
std::vector<Processor> find_processors(const DeviceChoice& choice,
                                       Numbering numbering = Numbering::kCuda);

}  // namespace abba::tuner
