#pragma once

// A user's kernel as compiled code, and as a variant. The worker compiles it when it is needed, and
// a production build beforehand; both run it through this.

#include <memory>
#include <string_view>

#include "variants/registry.hpp"

namespace abba::user {

class Arguments;

// One combination of parameters, compiled for one shape.
class Program {
 public:
  virtual ~Program() = default;

  virtual void run(const Arguments& arguments, Queue queue) const = 0;

  // For the checks: what its static variables hold, once the device is idle; and a way that it has
  // of starting work which a call's time would leave out.
  [[nodiscard]] virtual std::string static_memory() const { return {}; }
  [[nodiscard]] virtual std::string stray_work() const { return {}; }
};

#ifdef ABBA_HAS_CUDA
// What cannot be launched on the current device is a std::invalid_argument.
std::unique_ptr<Program> load_cubin(std::string cubin);
// Of the current device, as in "sm_90a".
std::string cuda_architecture();
#endif

struct Identity {
  std::string name;
  std::string numerics;
  Backend backend = Backend::cpu;
  Order order = Order::canonical;
  std::string code_hash;  // of the user's source
};

// A hash of the headers that kernels are compiled with, and of their arguments' lists.
std::string_view interface_hash();

// `shape` is that of Arguments.
Variant variant_of(const Identity& identity, std::function<bool(uint64_t shape)> serves,
                   std::function<const Program&(uint64_t shape)> program);

// What a production build compiled for one shape.
struct Compiled {
  uint64_t shape = 0;
  void (*function)(const void* arguments) = nullptr;
  std::string_view cubin = {};
};

Variant compiled_variant(const Identity& identity, const std::string& architecture,
                         const std::vector<Compiled>& compiled);

}  // namespace abba::user
