#include "variants/user/program.hpp"

#include <mutex>

#include "variants/fingerprint.hpp"
#include "variants/user/arguments.hpp"

namespace abba::user {
namespace {

// A cubin is loaded by its first call, since a program may list its variants without a GPU.
class LinkedProgram final : public Program {
 public:
  explicit LinkedProgram(const Compiled& compiled) : compiled_(compiled) {}

  void run(const Arguments& arguments, [[maybe_unused]] Queue queue) const override {
    if (compiled_.function != nullptr) return compiled_.function(arguments.data());
#ifdef ABBA_HAS_CUDA
    std::call_once(once_, [&] { loaded_ = load_cubin(std::string(compiled_.cubin)); });
    loaded_->run(arguments, queue);
#endif
  }

 private:
  Compiled compiled_;
  mutable std::once_flag once_;
  mutable std::unique_ptr<Program> loaded_;
};

// The host's checks of geometry, which our own kernels begin with.
template <class Operation>
void check_call(const Operation& operation, Order order) {
  if constexpr (requires { check(operation, order); }) {
    check(operation, order);
  } else {
    check(operation);
  }
}

}  // namespace

std::string_view interface_hash() { return ABBA_INTERFACE_HASH; }

Variant variant_of(const Identity& identity, std::function<bool(uint64_t)> serves,
                   std::function<const Program&(uint64_t)> program) {
  return {
      .name = identity.name,
      .backend = identity.backend,
      .numerics = identity.numerics,
      .fingerprint = fingerprint_of("", ABBA_INTERFACE_HASH + identity.code_hash + identity.name),
      .order = identity.order,
      .applies =
          [backend = identity.backend, serves = std::move(serves)](const Call& call,
                                                                   const Capabilities& device) {
            return device.backend == backend && serves(Arguments(call).shape());
          },
      .run =
          [order = identity.order, program = std::move(program)](const Call& call, Queue queue) {
            std::visit([&](const auto& operation) { check_call(operation, order); }, call);
            const Arguments arguments(call);
            program(arguments.shape()).run(arguments, queue);
          }};
}

Variant compiled_variant(const Identity& identity, const std::string& architecture,
                         const std::vector<Compiled>& compiled) {
  const auto programs = std::make_shared<std::map<uint64_t, LinkedProgram>>();
  for (const Compiled& one : compiled) programs->try_emplace(one.shape, one);
  const auto serves = [programs, architecture](uint64_t shape) {
#ifdef ABBA_HAS_CUDA
    if (!architecture.empty() && architecture != cuda_architecture()) return false;
#endif
    return programs->contains(shape);
  };
  return variant_of(identity, serves,
                    [programs](uint64_t shape) -> const Program& { return programs->at(shape); });
}

}  // namespace abba::user
