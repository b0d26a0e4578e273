#pragma once

// The lab's end of the injection library. profiler/inject/log.hpp has the format of its files.

#include <filesystem>
#include <set>

#include "base/scratch_folder.hpp"
#include "sdk/worker.hpp"

namespace abba::tuner {

struct KernelTrace {
  struct Launch {
    size_t kernel = 0;
    std::pair<size_t, uint64_t> stream;  // The process, and a stream of it.
    uint64_t start_ns = 0, end_ns = 0;
  };
  std::vector<sdk::KernelProfile> kernels;  // Untimed, with the NVTX range as the site.
  std::vector<Launch> launches;
  std::set<std::string> devices;
  std::set<std::string> problems;  // Why launches may be missing.
};

inline constexpr size_t kMostSpans = 100'000;

// A row for each range, kernel, block and use of resources, in order of first launch. The grid is
// left out where it varied, and only the last kMostSpans launches get spans.
std::vector<sdk::KernelProfile> fold(KernelTrace trace);

// Throws std::invalid_argument unless programs can load the library.
void require_injection_library(const std::filesystem::path& library);

// While this lives, each program that abba starts logs its kernels here, and so do its children.
class KernelLog {
 public:
  explicit KernelLog(const std::filesystem::path& library);
  KernelLog(const KernelLog&) = delete;
  KernelLog& operator=(const KernelLog&) = delete;
  ~KernelLog();

  // The launches since the last call. Living processes are asked to flush first.
  KernelTrace take();
  std::string why_empty(const KernelTrace& trace) const;

 private:
  enum class State { kIdle, kLaunching, kEnded };
  struct Process {
    size_t index = 0;
    State state = State::kIdle;
    std::streamoff offset = 0;
    int64_t flushed = 0;
    std::vector<size_t> kernels;  // Where its own are in the trace.
  };

  void read_line(Process& process, const std::string& line);
  bool catch_up();

  base::ScratchFolder folder_{"abba-kernels"};
  std::map<std::string, std::optional<std::string>> saved_environment_;
  std::map<std::filesystem::path, Process> processes_;
  KernelTrace trace_;
  int64_t requests_ = 0;
};

}  // namespace abba::tuner
