#pragma once

#include <memory>

#include "tuner/workers/errors.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {

// What the tune of a command knows beyond the protocol.
class TunedCommand {
 public:
  virtual ~TunedCommand() = default;

  // What `runs` more of `variant` will take, alone or in alternation with a `rival`. Those that
  // were made for another figure are free.
  virtual double seconds_for(const sdk::Cell& cell, const std::string& variant,
                             const std::string& rival, int64_t runs) const = 0;
  // Throws a Fault if the variant cannot be built.
  virtual std::string command_line(const sdk::Cell& cell, const std::string& variant) const = 0;
  virtual int64_t starts() const = 0;
  // A worker that starts a process for every run, and passes none on.
  virtual std::unique_ptr<sdk::Worker> start_unshared() const = 0;
};

// How to get a worker, as often as one is needed.
struct WorkerSource {
  std::string name;
  std::function<std::unique_ptr<sdk::Worker>()> start;
  // The GPU that it will use, where that is known before it starts: the turn can then be taken
  // before a second model is loaded beside another run's.
  std::string device_hint;
  // If set, sees each description first. It may add named plans, or refuse the worker by throwing.
  std::function<void(sdk::Description&)> review;
  // What is known of its build, for a worker that does not say.
  sdk::Environment environment;
  // Each worker is a process that shares nothing with us, so two may be started at once.
  bool own_process = false;
  // Every run starts from nothing, so none warms the next up, and none shares a bias with it.
  bool runs_afresh = false;
  // A run's time is a harness's mean over enough iterations that its timer's tick does not matter.
  bool averages_iterations = false;
  std::shared_ptr<const TunedCommand> command;  // If it is one.
};

// A worker on one cell, replaced whenever a fault may have poisoned it. Every failure of the worker
// is thrown as a Fault.
class RestartableWorker {
 public:
  // A prepared plan, released when this ends.
  class Instance {
   public:
    Instance(RestartableWorker& owner, const sdk::Plan& plan);
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;
    ~Instance();

    // False once its worker has ended, as it does when a neighbour needs the room.
    bool alive() const { return generation_ == owner_.generation_; }
    const std::set<std::string>& idle_sites() const { return idle_sites_; }
    sdk::Timing run();
    sdk::Verification verify();
    std::vector<sdk::KernelProfile> profile();
    double isolate(const std::string& site, const std::string& variant);
    sdk::Decoded decode(const sdk::DecodeRequest& request);

   private:
    sdk::Worker& worker();

    RestartableWorker& owner_;
    sdk::Handle handle_ = 0;
    int64_t generation_ = 0;
    std::set<std::string> idle_sites_;
  };

  // Starts the worker, and waits for its GPU if another run has it. It shares the device with any
  // `neighbour`, which must outlive it. If one fails for want of room, they take turns from then
  // on.
  RestartableWorker(Host& host, WorkerSource source, sdk::Cell cell,
                    RestartableWorker* neighbour = nullptr);
  RestartableWorker(const RestartableWorker&) = delete;
  RestartableWorker& operator=(const RestartableWorker&) = delete;

  Host& host() { return host_; }
  const std::string& name() const { return source_.name; }
  bool runs_afresh() const { return source_.runs_afresh; }
  bool averages_iterations() const { return source_.averages_iterations; }
  const TunedCommand* command() const { return source_.command.get(); }
  const sdk::Cell& cell() const { return cell_; }
  const sdk::Description& description() const { return description_; }
  double start_up_seconds() const { return start_up_seconds_; }

  // Ends the worker. The next instance starts another.
  void stop();
  void ensure_started();
  // Gives both a fresh worker, at the same time where that is possible.
  static void restart(RestartableWorker& first, RestartableWorker& second);

  // From now on, this worker and its neighbour's each end before the other starts.
  void take_turns(const std::string& why);
  // Empty while they run side by side.
  const std::string& why_turns() const { return why_turns_; }

 private:
  enum class Step { kSettingUp, kRunning };

  template <class Request>
  auto making_room(Step step, const Request& request);
  std::optional<sdk::Description> restart_unseen();
  template <class Request>
  auto call(const Request& request);
  sdk::Description start();
  void complete(sdk::Description& description) const;
  void check_work(const sdk::Timing& timing);

  Host& host_;
  WorkerSource source_;
  sdk::Cell cell_;
  sdk::Description description_;
  std::unique_ptr<sdk::Worker> worker_;
  int64_t generation_ = 0;  // Handles die with their worker.
  double start_up_seconds_ = 0;
  std::optional<int64_t> tokens_;  // Of the first run here or on the neighbour.
  RestartableWorker* neighbour_ = nullptr;
  std::string why_turns_;
};

}  // namespace abba::tuner
