#pragma once

// A schedule made ready to replay: a loop on the CPU, and a graph on CUDA.

#include <functional>

#include "decode/step/schedule.hpp"

namespace abba::decode {

// Each call of the result queues the whole pass, and `schedule` outlives it. On CUDA, `capture`
// queues each task while the graph is recorded.
std::function<void()> executable_of(const Schedule& schedule,
                                    const std::function<void(const Task&)>& capture);

class Compiler {
 public:
  virtual ~Compiler() = default;

  // A fresh executable.
  virtual std::function<void()> compile(const Schedule& schedule) {
    return executable_of(schedule, [&](const Task& task) { task.run(schedule.queue); });
  }
};

}  // namespace abba::decode
