#include <map>
#include <mutex>

#include "kernels/common/memory.cuh"
#include "kernels/device/backends.hpp"
#include "kernels/layout/relayout.hpp"

namespace abba::cuda {

__global__ void read_through(const uint4* data, int64_t count, uint32_t* sink) {
  constexpr int kInFlight = 8;
  const int64_t first = int64_t{blockIdx.x} * blockDim.x * kInFlight + threadIdx.x;
  uint32_t seen = 0;
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    const int64_t at = first + i * blockDim.x;
    const uint4 words = at < count ? __ldcs(data + at) : uint4{};
    seen ^= words.x ^ words.y ^ words.z ^ words.w;
  }
  if (seen == 1) *sink = seen;  // keeps the loads alive
}

namespace {

using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;
using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Event make_event() {
  cudaEvent_t event = nullptr;
  ABBA_CUDA(cudaEventCreate, &event);
  return {event, cudaEventDestroy};
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  ABBA_CUDA(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  return {stream, cudaStreamDestroy};
}

bool is_supported(int index) {
  constexpr int kOldestMajor = 8;
  int major = 0;
  ABBA_CUDA(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, index);
  return major >= kOldestMajor;
}

// Kernels that need every SM would block each other from two streams. So of the devices that are
// open on a card, one has it for those, as long as it keeps this. The others get null.
std::shared_ptr<void> claim_card(int index) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<void>> claims;
  const std::lock_guard lock(mutex);
  if (!claims[index].expired()) return nullptr;
  const auto claim = std::make_shared<int>(index);
  claims[index] = claim;
  return claim;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(const cudaDeviceProp& properties, const Capabilities& capabilities,
             std::shared_ptr<void> claim)
      : claim_(std::move(claim)), properties_(properties), capabilities_(capabilities) {}

  std::string name() const override { return properties_.name; }
  Capabilities capabilities() const override { return capabilities_; }
  Queue queue() const override { return {stream_.get()}; }
  int64_t free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    ABBA_CUDA(cudaMemGetInfo, &free, &total);
    return static_cast<int64_t>(free);
  }
  int64_t cache_bytes() const override { return properties_.l2CacheSize; }

  Buffer allocate(int64_t bytes) override {
    require(bytes >= 0, "bytes", "is negative");
    void* data = nullptr;
    ABBA_CUDA(cudaMalloc, &data, std::max<size_t>(bytes, 1));
    return {static_cast<std::byte*>(data), [](std::byte* freed) { cudaFree(freed); }};
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) ABBA_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream_.get());
  }
  void clear(void* to, int64_t bytes, uint8_t value) override {
    ABBA_CUDA(cudaMemsetAsync, to, value, bytes, stream_.get());
  }
  void fill(const Fill& fill) override { cuda::fill(fill, queue()); }
  Matrix relayout(const Matrix& from, Order to, std::byte* storage) override {
    return cuda::relayout(from, to, storage, queue());
  }
  void stream_through(const std::byte* data, int64_t bytes) override {
    constexpr int kThreads = 256;
    const int64_t count = bytes / 16;
    launch(read_through,
           {narrow<unsigned>(ceil_div<int64_t>(count, kThreads * 8), "bytes"), kThreads}, queue(),
           reinterpret_cast<const uint4*>(data), count, reinterpret_cast<uint32_t*>(sink_.get()));
  }

  void synchronize() override { ABBA_CUDA(cudaStreamSynchronize, stream_.get()); }
  double time(const std::function<void()>& work) override {
    ABBA_CUDA(cudaEventRecord, start_.get(), stream_.get());
    work();
    ABBA_CUDA(cudaEventRecord, stop_.get(), stream_.get());
    ABBA_CUDA(cudaEventSynchronize, stop_.get());
    float milliseconds = 0;
    ABBA_CUDA(cudaEventElapsedTime, &milliseconds, start_.get(), stop_.get());
    return milliseconds * 1e-3;
  }

 private:
  std::shared_ptr<void> claim_;
  cudaDeviceProp properties_;
  Capabilities capabilities_;
  Stream stream_ = make_stream();
  Event start_ = make_event();
  Event stop_ = make_event();
  Buffer sink_ = allocate(sizeof(uint32_t));
};

}  // namespace

std::string absence() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    return "there is no NVIDIA driver, or it is older than this build's CUDA";
  }
  return status == cudaSuccess ? "" : cudaGetErrorString(status);
}

std::optional<int> first_supported_device() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return std::nullopt;
  for (int index = 0; index < count; ++index) {
    if (is_supported(index)) return index;
  }
  return std::nullopt;
}

std::unique_ptr<Device> open_device(int index) {
  const std::string name = "device cuda:" + std::to_string(index);
  int count = 0;
  ABBA_CUDA(cudaGetDeviceCount, &count);
  require(index < count, name, "is not available: the last is cuda:" + std::to_string(count - 1));
  require(is_supported(index), name, "is older than sm_80, which the kernels need");
  ABBA_CUDA(cudaSetDevice, index);
  cudaDeviceProp properties{};
  ABBA_CUDA(cudaGetDeviceProperties, &properties, index);
  cudaFuncAttributes compiled{};
  require(cudaFuncGetAttributes(&compiled, read_through) == cudaSuccess, name,
          "cannot run this build's kernels: it needs architecture " +
              std::to_string(properties.major * 10 + properties.minor));
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    ABBA_CUDA(cudaDeviceGetAttribute, &value, which, index);
    return value;
  };
  // The memory moves a bus's width on both edges of its clock.
  const float memory_rate =
      2.0F * attribute(cudaDevAttrMemoryClockRate) * properties.memoryBusWidth / 8;
  const float cycles = 1.0F * attribute(cudaDevAttrClockRate) * properties.multiProcessorCount;
  const std::shared_ptr<void> claim = claim_card(index);
  return std::make_unique<CudaDevice>(
      properties,
      Capabilities{.backend = Backend::cuda,
                   .architecture = compiled.ptxVersion,
                   .multiprocessors = properties.multiProcessorCount,
                   .shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
                   .shared_with_others = !claim || attribute(cudaDevAttrMpsEnabled) != 0,
                   .bytes_per_cycle = memory_rate / cycles,
                   .wgmma = properties.major == 9 && compiled.ptxVersion == 90},
      claim);
}

}  // namespace abba::cuda
