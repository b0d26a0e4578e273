// A pretend NVML with one card and one MIG instance of it. Only the card knows its clock.

#include <gmock/gmock.h>

#include "profiler/device_monitor.hpp"

namespace {

constexpr int kInvalidArgument = 2, kNotSupported = 3, kNotFound = 6;
char whole_card, mig_instance;

}  // namespace

extern "C" {

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  const std::string_view name = uuid;
  if (name != "GPU-aaaa" && name != "MIG-bbbb") return kNotFound;
  *device = name == "GPU-aaaa" ? &whole_card : &mig_instance;
  return 0;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(void* device, void** parent) {
  if (device != &mig_instance) return kInvalidArgument;
  *parent = &whole_card;
  return 0;
}

int nvmlDeviceGetClockInfo(void* device, int /*clock*/, unsigned* mhz) {
  if (device != &whole_card) return kNotSupported;
  *mhz = 1410;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* device, unsigned* count, void* /*processes*/) {
  *count = device == &whole_card ? 5 : 1;
  return 0;
}
}

namespace abba::profiler {
namespace {

TEST(Mig, AnInstanceHasItsOwnNameAndProcessesAndItsCardsClock) {
  DeviceMonitor instance("GPU-bbbb");
  EXPECT_EQ(instance.uuid(), "MIG-bbbb");
  EXPECT_EQ(instance.read().sm_clock_mhz, 1410);
  EXPECT_EQ(instance.read().other_processes, 0);

  DeviceMonitor whole("GPU-aaaa");
  EXPECT_EQ(whole.uuid(), "GPU-aaaa");
  EXPECT_EQ(whole.read().sm_clock_mhz, 1410);
  EXPECT_EQ(whole.read().other_processes, 4);
  EXPECT_EQ(DeviceMonitor("GPU-cccc").uuid(), "GPU-cccc");
}

}  // namespace
}  // namespace abba::profiler
