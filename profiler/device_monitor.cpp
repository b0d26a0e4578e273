#include "profiler/device_monitor.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <boost/uuid/uuid.hpp>
#include <boost/uuid/uuid_io.hpp>

namespace abba::profiler {
namespace {

// Listing processes is NVML's slow query, and a process takes longer than this to start.
constexpr std::chrono::milliseconds kProcessCountPeriod{250};

// The parts of NVML's ABI that we use. Some toolkits come without nvml.h.
constexpr int kSmClock = 1;

struct MemoryV2 {
  unsigned version = static_cast<unsigned>(sizeof(MemoryV2)) | 2U << 24;
  unsigned long long total = 0, reserved = 0, free = 0, used = 0;
};

struct ProcessV2 {
  unsigned pid;
  unsigned long long used_memory;
  unsigned gpu_instance, compute_instance;
};

}  // namespace

class DeviceMonitor::Nvml {
 public:
  // The library is never unloaded: the driver and CUPTI may be using it too.
  explicit Nvml(const std::string& uuid)
      : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)), uuid_(uuid) {
    initialized_ = call("nvmlInit_v2");
    // CUDA gives a MIG instance's UUID as it does a card's.
    for (const std::string& name : {uuid, "MIG-" + uuid.substr(uuid.find('-') + 1)}) {
      if (!call("nvmlDeviceGetHandleByUUID", name.c_str(), &device_)) continue;
      uuid_ = name;
      if (!call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", device_, &card_)) card_ = device_;
      return;
    }
    device_ = nullptr;
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (initialized_) call("nvmlShutdown");
  }

  // Returns whether the function exists and succeeded. The arguments must have its exact types.
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    void* function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    return function != nullptr &&
           reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  template <class... Arguments>
  bool query(const char* name, Arguments... arguments) const {
    return device_ != nullptr && call(name, device_, arguments...);
  }

  // For what the MIG instances of a card share.
  template <class... Arguments>
  bool query_card(const char* name, Arguments... arguments) const {
    return card_ != nullptr && call(name, card_, arguments...);
  }

  const std::string& uuid() const { return uuid_; }

 private:
  void* library_;
  std::string uuid_;
  bool initialized_ = false;
  void* device_ = nullptr;
  void* card_ = nullptr;
};

std::string uuid_of(const cudaDeviceProp& device) {
  boost::uuids::uuid uuid{};
  std::copy(std::begin(device.uuid.bytes), std::end(device.uuid.bytes), uuid.begin());
  return "GPU-" + boost::uuids::to_string(uuid);
}

DeviceMonitor::DeviceMonitor(const std::string& uuid) : nvml_(std::make_unique<Nvml>(uuid)) {}

DeviceMonitor::~DeviceMonitor() = default;

const std::string& DeviceMonitor::uuid() const { return nvml_->uuid(); }

std::optional<std::string> DeviceMonitor::driver_version() const {
  std::array<char, 80> text{};
  if (!nvml_->call("nvmlSystemGetDriverVersion", text.data(), unsigned{text.size()})) return {};
  return text.data();
}

DeviceState DeviceMonitor::read() {
  DeviceState state;
  if (unsigned mhz = 0; nvml_->query_card("nvmlDeviceGetClockInfo", kSmClock, &mhz)) {
    state.sm_clock_mhz = static_cast<int>(mhz);
  }
  if (unsigned long long bits = 0;
      nvml_->query_card("nvmlDeviceGetCurrentClocksEventReasons", &bits)) {
    state.throttle_reasons = bits;
  }
  if (MemoryV2 memory; nvml_->query("nvmlDeviceGetMemoryInfo_v2", &memory)) {
    state.used_bytes = memory.used;
  }

  if (const auto now = std::chrono::steady_clock::now(); now >= next_process_count_) {
    next_process_count_ = now + kProcessCountPeriod;
    std::array<ProcessV2, 256> processes{};
    unsigned count = processes.size();
    other_processes_.reset();
    // In a container the listed PIDs are the host's, so we only know that one of them is ours.
    if (nvml_->query("nvmlDeviceGetComputeRunningProcesses_v3", &count, processes.data()) &&
        count > 0) {
      other_processes_ = static_cast<int>(count) - 1;
    }
  }
  state.other_processes = other_processes_;
  return state;
}

}  // namespace abba::profiler
