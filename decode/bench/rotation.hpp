#pragma once

// Copies of one call's arguments, enough that each has left the cache before its next turn.

#include "decode/step/schedule.hpp"
#include "variants/checks/stage.hpp"

namespace abba::bench {

class Rotation {
 public:
  Rotation(Device& device, const Call& shape, Order order);

  [[nodiscard]] int64_t launches() const { return std::ssize(calls_); }

  // Launches `variant` on every copy in turn. With `overlap`, a launch starts early, but reads
  // its input only once the last one has ended.
  [[nodiscard]] decode::Schedule schedule(const Variant& variant, bool overlap) const;
  // The seconds of a compiled schedule(), from a cold cache.
  double time(const std::function<void()>& launch_all);

 private:
  void give_real_pools(int64_t pages_a_sequence);

  Device& device_;
  std::vector<Buffer> memory_;
  std::vector<Call> calls_;
  int64_t flush_bytes_ = 0;  // of memory_.back(); 0 where the copies alone outgrow the cache
};

}  // namespace abba::bench
