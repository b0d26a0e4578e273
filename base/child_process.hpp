#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/line_buffer.hpp"

namespace abba::base {

struct Surroundings {
  std::filesystem::path folder;                  // Empty: this process's.
  std::map<std::string, std::string> variables;  // On top of this process's.
};

// A program with line-based input and output. It and all its descendants die with this object, and
// with this process, even on a kill -9. Deadlines are in steady_seconds(), and every wait can
// throw Interrupted.
class ChildProcess {
 public:
  using LineHandler = std::function<void(const std::string&)>;

  ChildProcess(const std::vector<std::string>& arguments, LineHandler on_error_line,
               const Surroundings& surroundings = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Queues text, which is written while read_line() waits.
  void send(const std::string& text) { unsent_ += text; }
  // Nothing if the program has ended or the deadline has passed. Overlong lines come in pieces.
  std::optional<std::string> read_line(double deadline);
  // In place of read_line(): appends what comes within a moment, and returns whether anything did.
  // It returns as soon as the program ends, and leaves its descendants running.
  bool read_some(std::string& output, std::string& errors);
  // Takes effect once all that is queued has been written.
  void close_input();

  // Once the program has ended: as a shell reports it, 128 + n for signal n.
  std::optional<int> exit_status() const { return exit_status_; }
  double started() const { return started_; }
  // Its process group, and the child of ours that leads it.
  pid_t group() const { return guard_; }

 private:
  struct Pipe {
    Pipe();
    Descriptor read, write;
  };
  struct Stream {
    Pipe pipe;
    LineBuffer buffer;

    void fill();
  };

  bool exchange();
  bool reap();
  void kill_all();

  Pipe lifeline_, input_;
  Stream output_, errors_;
  LineHandler on_error_line_;
  std::string unsent_;
  bool input_closing_ = false;
  pid_t guard_ = -1, child_ = -1;
  Descriptor ending_;  // Readable once the program has ended.
  double started_ = 0;
  std::optional<int> exit_status_;
};

// As in "exited with status 1" or "died (Aborted)".
std::string describe_exit(int status);

}  // namespace abba::base
