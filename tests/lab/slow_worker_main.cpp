// abba-slow-worker FACTOR PROGRAM [ARGUMENT...]: passes requests on to a worker, and multiplies the
// seconds of each run. It plants a change of known size in a real machine's noise.

#include "tuner/workers/process_worker.hpp"

namespace abba {
namespace {

class SlowWorker final : public sdk::Worker {
 public:
  SlowWorker(double factor, const std::vector<std::string>& command)
      : factor_(factor), inner_(tuner::start_process_worker(command, {}, {})) {}

  sdk::Description describe(const sdk::Cell& cell) override { return inner_->describe(cell); }
  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    return inner_->prepare(cell, plan);
  }
  sdk::Timing run(sdk::Handle handle) override {
    sdk::Timing timing = inner_->run(handle);
    timing.seconds *= factor_;
    return timing;
  }
  void release(sdk::Handle handle) override { inner_->release(handle); }
  sdk::Verification verify(sdk::Handle handle) override { return inner_->verify(handle); }

 private:
  double factor_;
  std::unique_ptr<sdk::Worker> inner_;
};

}  // namespace
}  // namespace abba

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: abba-slow-worker FACTOR PROGRAM [ARGUMENT...]");
  abba::SlowWorker worker(std::stod(argv[1]), {argv + 2, argv + argc});
  return abba::sdk::serve(worker);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
