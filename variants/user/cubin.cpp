// The runtime can load a cubin only from CUDA 12.8 on, so this asks it for the driver's functions.

#include <cuda.h>

#include "kernels/common/cuda_error.hpp"
#include "kernels/common/require.hpp"
#include "kernels/user/launch.hpp"
#include "variants/hasher/elf_file.hpp"
#include "variants/user/arguments.hpp"
#include "variants/user/program.hpp"

namespace abba::user {
namespace {

constexpr int kDriverVersion = 12060;
constexpr size_t kMostLaunches = 16;

template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
  ABBA_CUDA(cudaGetDriverEntryPointByVersion, name, &address, kDriverVersion, cudaEnableDefault,
            nullptr);
  if (address == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return reinterpret_cast<Function*>(address);
}

#define ABBA_DRIVER(function) driver_function<decltype(function)>(#function)

// What a kernel's author can mend leaves the device usable.
void require_success(CUresult status, const std::string& what) {
  if (status == CUDA_SUCCESS) return;
  const char* why = "an unknown error";
  ABBA_DRIVER(cuGetErrorString)(status, &why);
  const bool usable = status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_NOT_FOUND ||
                      status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
                      status == CUDA_ERROR_INVALID_CLUSTER_SIZE;
  if (usable) refuse(what + ":", why);
  throw std::runtime_error(what + ": " + why);
}

// A variant's first call may come while a graph is captured.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

std::vector<Launch> launches_in(const hasher::ElfFile& elf) {
  for (const Elf64_Sym& symbol : elf.symbols) {
    if (elf.name_of(symbol) != "abba_launches" || !elf.defines(symbol)) continue;
    const std::string_view bytes = elf.bytes(symbol.st_shndx).substr(symbol.st_value);
    std::vector<Launch> launches(symbol.st_size / sizeof(Launch));
    require_within(std::ssize(launches), 1, kMostLaunches, "the number of launches");
    bytes.copy(reinterpret_cast<char*>(launches.data()), launches.size() * sizeof(Launch));
    return launches;
  }
  refuse("the file", "has no ABBA_LAUNCHES");
}

class CudaProgram final : public Program {
 public:
  explicit CudaProgram(std::string cubin) : cubin_(std::move(cubin)) {
    const RelaxedCapture relaxed;
    require_success(ABBA_DRIVER(cuLibraryLoadData)(&library_, cubin_.data(), nullptr, nullptr, 0,
                                                   nullptr, nullptr, 0),
                    "the code cannot be loaded");
    for (const Launch& launch : launches_in(hasher::ElfFile(cubin_))) {
      CUkernel kernel = nullptr;
      require_success(ABBA_DRIVER(cuLibraryGetKernel)(&kernel, library_, launch.kernel),
                      std::string("ABBA_KERNEL ") + launch.kernel);
      int most = 0;
      require_success(
          ABBA_DRIVER(cuFuncGetAttribute)(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                          function_of(kernel, launch)),
          launch.kernel);
      const std::string name = launch.kernel;
      require_within(launch.threads, 1, most, name + " cannot be launched: .threads");
      require_within(launch.blocks, 1, INT32_MAX, name + " cannot be launched: .blocks");
      require_within(launch.rows_a_block, 1, kMaxRows, name + " cannot be launched: .rows_a_block");
      launches_.emplace_back(kernel, launch);
    }
  }

  void run(const Arguments& arguments, Queue queue) const override {
    void* parameters[] = {const_cast<void*>(arguments.data())};
    for (const auto& [kernel, launch] : launches_) {
      CUlaunchAttribute attributes[2] = {};
      unsigned count = 0;
      if (queue.overlap && launch.overlaps) {
        attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attributes[count++].value.programmaticStreamSerializationAllowed = 1;
      }
      if (queue.max_shared) {
        attributes[count].id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
        attributes[count++].value.sharedMemCarveout = CU_SHAREDMEM_CARVEOUT_MAX_SHARED;
      }
      const CUlaunchConfig config{
          .gridDimX = static_cast<unsigned>(launch.blocks),
          .gridDimY = static_cast<unsigned>(ceil_div(arguments.rows(), launch.rows_a_block)),
          .gridDimZ = 1,
          .blockDimX = static_cast<unsigned>(launch.threads),
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = static_cast<unsigned>(launch.shared_bytes),
          .hStream = cuda::stream_of(queue),
          .attrs = attributes,
          .numAttrs = count};
      require_success(
          ABBA_DRIVER(cuLaunchKernelEx)(&config, function_of(kernel, launch), parameters, nullptr),
          std::string(launch.kernel) + " cannot be launched");
    }
  }

  [[nodiscard]] std::string static_memory() const override {
    std::string all;
    const hasher::ElfFile elf(cubin_);
    for (const Elf64_Sym& symbol : elf.symbols) {
      if (!elf.defines(symbol) || !elf.section_name(symbol.st_shndx).starts_with(".nv.global")) {
        continue;
      }
      CUdeviceptr address = 0;
      size_t bytes = 0;
      // The compiler's own symbols, such as those of texts, cannot be looked up.
      if (ABBA_DRIVER(cuLibraryGetGlobal)(&address, &bytes, library_, elf.name_of(symbol).data()) !=
          CUDA_SUCCESS) {
        continue;
      }
      all.resize(all.size() + bytes);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const void* variable = reinterpret_cast<const void*>(address);
      ABBA_CUDA(cudaMemcpy, &all[all.size() - bytes], variable, bytes, cudaMemcpyDeviceToHost);
    }
    return all;
  }

 private:
  // On the current device, and allowed the launch's shared memory.
  static CUfunction function_of(CUkernel kernel, const Launch& launch) {
    const RelaxedCapture relaxed;
    const std::string name = launch.kernel;
    CUfunction function = nullptr;
    require_success(ABBA_DRIVER(cuKernelGetFunction)(&function, kernel), name);
    if (launch.shared_bytes == 0) return function;
    require_success(
        ABBA_DRIVER(cuFuncSetAttribute)(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        launch.shared_bytes),
        name + " cannot be launched with .shared_bytes = " + std::to_string(launch.shared_bytes));
    return function;
  }

  std::string cubin_;
  CUlibrary library_ = nullptr;  // never unloaded: variants last as long as the process
  std::vector<std::pair<CUkernel, Launch>> launches_;
};

}  // namespace

std::unique_ptr<Program> load_cubin(std::string cubin) {
  return std::make_unique<CudaProgram>(std::move(cubin));
}

std::string cuda_architecture() {
  constexpr int kFirstWithOwnInstructions = 9;
  int device = 0;
  int major = 0;
  int minor = 0;
  ABBA_CUDA(cudaGetDevice, &device);
  ABBA_CUDA(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, device);
  ABBA_CUDA(cudaDeviceGetAttribute, &minor, cudaDevAttrComputeCapabilityMinor, device);
  return "sm_" + std::to_string(10 * major + minor) +
         (major >= kFirstWithOwnInstructions ? "a" : "");
}

}  // namespace abba::user
