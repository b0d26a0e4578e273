#pragma once

// A problem in device memory, with a guard region on both sides of every array.

#include <map>

#include "kernels/device/device.hpp"
#include "variants/checks/late_inputs.hpp"
#include "variants/checks/problem.hpp"

namespace abba::checks {

// The first right result of each distinct item of each output. Later runs must repeat its bits.
struct Witness {
  Bytes bytes;
  double used = 0;
  std::string run;
};
using Witnesses = std::map<std::pair<const Array*, int>, Witness>;

class Stage {
 public:
  // A GEMV's weights are put in `order`.
  Stage(Device& device, Problem& problem, const Arrangement& arrangement, Order order);

  // Another problem of the same shape, at the addresses of `earlier`, whose outputs it starts with.
  Stage(Stage&& earlier, Problem& problem);

  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] int64_t bytes() const { return bytes_; }

  // Copies everything to bytes() at `memory`, aligned to 256, and gives the call that uses the
  // copy.
  Call copy_to(std::byte* memory);

  // After a run: checks outputs, guards, and the inputs that are small enough to read back.
  Finding inspect(Witnesses& witnesses, const std::string& run);

  // The inputs that inspect() leaves out: the large ones, and weights in another order. Each has
  // its name and its place in memory.
  [[nodiscard]] NamedBytes large_inputs() const;
  // The inputs that a step's earlier kernels write.
  [[nodiscard]] NamedBytes activations() const;

 private:
  struct Placed {
    const Array* array;
    int64_t offset;
    int64_t bytes;
  };

  void lay_out();
  [[nodiscard]] Bytes image_of(const Placed& placed, int64_t bytes) const;
  void upload(const Placed& placed);
  Call call_at(std::byte* memory);
  Finding inspect_guards(const Placed& placed, std::span<const std::byte> guarded) const;
  Finding inspect_items(const Placed& placed, std::span<const std::byte> got, Witnesses& witnesses,
                        const std::string& run) const;

  Device& device_;
  Problem& problem_;
  Arrangement arrangement_;
  Order order_;
  std::vector<Placed> placed_;
  std::vector<int64_t> reordered_;  // where each matrix lies in `order_`
  int64_t bytes_ = 0;
  Buffer memory_{nullptr, nullptr};
  Call call_;
};

}  // namespace abba::checks
