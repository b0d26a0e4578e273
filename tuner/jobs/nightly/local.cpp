#include "tuner/jobs/nightly/local.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <list>
#include <mutex>

namespace abba::tuner {
namespace {

using results::Database;

class Queue {
 public:
  struct Turn {
    const Task* task = nullptr;
    int64_t rounds = 0;  // The most tasks that this processor has ahead of it, this one included.
  };

  Queue(const std::vector<Task>& tasks, const std::vector<Processor>& processors)
      : processors_(processors), count_(tasks.size()) {
    for (const Task& task : tasks) waiting_.push_back(&task);
  }

  std::optional<Turn> take(const Processor& processor) {
    const std::lock_guard lock(mutex_);
    const auto suits = [&](const Task* task) { return processor.suits(task->cell.gpu); };
    const auto next = std::ranges::find_if(waiting_, suits);
    if (next == waiting_.end()) return std::nullopt;
    const int64_t peers = std::ranges::count_if(
        processors_, [&](const Processor& other) { return other.suits((*next)->cell.gpu); });
    const Turn turn{*next, (std::ranges::count_if(waiting_, suits) + peers - 1) / peers};
    waiting_.erase(next);
    return turn;
  }

  double share_taken() {
    const std::lock_guard lock(mutex_);
    return 1 - static_cast<double>(std::min(waiting_.size() + processors_.size(), count_)) /
                   static_cast<double>(count_);
  }

  const std::list<const Task*>& left_over() const { return waiting_; }

 private:
  const std::vector<Processor>& processors_;
  size_t count_;
  std::list<const Task*> waiting_;
  std::mutex mutex_;
};

void serve(const Host& night_host, const std::string& path, int64_t run, Queue& queue,
           const Processor& processor, double end) {
  Database database(path, Database::Access::kWrite);
  results::NightLog log(database, run);
  const auto find_processor = [&] { return processor; };
  const auto host_for = [&](const Task& task) {
    Host host;
    host.now = night_host.now;
    host.say = [&night_host, position = task.cell.position](const std::string& line) {
      night_host.say(fmt::format("cell {}: {}", position, line));
    };
    host.progress = [&, position = task.cell.position](const std::string& doing, double) {
      if (doing.empty()) return;
      night_host.progress(fmt::format("cell {}: {}", position, doing), queue.share_taken());
    };
    return host;
  };
  const char* why_unfinished = "the night's budget ran out before this cell";

  std::vector<const Task*> undecided;
  while (const auto turn = queue.take(processor)) {
    const Task& task = *turn->task;
    if (const double left = end - night_host.now(); left > 0) {
      run_task(host_for(task), database, task, find_processor,
               left / static_cast<double>(turn->rounds));
    }
    task.conclude(log, why_unfinished);
    if (is_undecided(database, task)) undecided.push_back(&task);
  }
  auto waiting = static_cast<double>(undecided.size());
  for (const Task* task : undecided) {
    settle_task(host_for(*task), database, *task, find_processor,
                (end - night_host.now()) / waiting--);
    task->conclude(log, why_unfinished);
  }
}

}  // namespace

void run_locally(const Host& host, const std::string& database, int64_t run,
                 const std::vector<Task>& tasks, const std::vector<Processor>& processors,
                 double end) {
  Queue queue(tasks, processors);
  std::vector<std::future<void>> threads(processors.size());
  std::ranges::transform(processors, threads.begin(), [&](const Processor& processor) {
    return std::async(std::launch::async,
                      [&, processor] { serve(host, database, run, queue, processor, end); });
  });
  for (std::future<void>& thread : threads) thread.get();

  Database connection(database, Database::Access::kWrite);
  results::NightLog log(connection, run);
  for (const Task* task : queue.left_over()) {
    const std::string& gpu = task->cell.gpu;
    task->conclude(log, fmt::format("it was begun for a device that the night now lacks ({})",
                                    gpu.empty() ? "the CPU" : gpu));
  }
}

}  // namespace abba::tuner
