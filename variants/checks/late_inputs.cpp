#include "variants/checks/late_inputs.hpp"

#include "variants/checks/late_copy.hpp"

namespace abba::checks {

void run_before_inputs(Device& device, const NamedBytes& inputs,
                       const std::function<void(Queue)>& launch) {
  LateCopies late;
  std::vector<Buffer> saved;
  for (const auto& [name, bytes] : inputs) {
    if (late.count == LateCopies::kMost) break;
    std::byte* copy = saved.emplace_back(device.allocate(std::ssize(bytes))).get();
    device.copy(copy, bytes.data(), std::ssize(bytes));
    device.clear(bytes.data(), std::ssize(bytes));
    late.copies[late.count++] = {bytes.data(), copy, std::ssize(bytes)};
  }
  Queue queue = device.queue();
#ifdef ABBA_HAS_CUDA
  copy_late(late, queue);
#endif
  queue.overlap = true;
  launch(queue);
  device.synchronize();
}

}  // namespace abba::checks
