#include "tuner/workers/kernel_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cinttypes>
#include <fstream>
#include <sstream>

#include "base/descriptor.hpp"
#include "base/json_text.hpp"
#include "base/run_child.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {
namespace {

namespace fs = std::filesystem;

constexpr double kSecondsToFlush = 20;

bool is_alive(const fs::path& log) {
  const base::Descriptor file(open(log.c_str(), O_RDWR | O_CLOEXEC));
  return file.get() >= 0 && lockf(file.get(), F_TEST, 0) != 0;
}

double seconds(uint64_t nanoseconds) { return 1e-9 * static_cast<double>(nanoseconds); }

}  // namespace

std::vector<sdk::KernelProfile> fold(KernelTrace trace) {
  std::ranges::stable_sort(trace.launches, {}, &KernelTrace::Launch::start_ns);
  const size_t first_span = trace.launches.size() - std::min(kMostSpans, trace.launches.size());

  std::vector<sdk::KernelProfile> rows;
  std::map<sdk::Json, size_t> row_of_key;
  std::vector<std::optional<size_t>> row_of_kernel(trace.kernels.size());
  std::map<std::pair<size_t, uint64_t>, uint64_t> busy_until;
  for (size_t i = 0; i < trace.launches.size(); ++i) {
    const auto& [kernel, stream, start, end] = trace.launches[i];
    std::optional<size_t>& position = row_of_kernel.at(kernel);
    if (!position) {
      sdk::Json key = trace.kernels[kernel];
      key.erase("grid");
      position = row_of_key.try_emplace(key, rows.size()).first->second;
      if (position == rows.size()) rows.push_back(trace.kernels[kernel]);
      if (rows[*position].grid != trace.kernels[kernel].grid) rows[*position].grid.reset();
    }
    // Under programmatic dependent launch a kernel starts early and waits for the one before it.
    uint64_t& busy = busy_until[stream];
    const uint64_t charged_from = std::max(busy, start);
    busy = std::max(charged_from, end);
    sdk::KernelProfile& row = rows[*position];
    row.launches = row.launches.value_or(0) + 1;
    row.seconds = row.seconds.value_or(0) + seconds(busy - charged_from);
    if (i >= first_span) {
      const uint64_t origin = trace.launches[first_span].start_ns;
      row.spans.push_back({seconds(start - origin), seconds(end - origin)});
    }
  }
  for (sdk::KernelProfile& row : rows) {
    row.seconds = row.seconds.value_or(0) / static_cast<double>(row.launches.value_or(1));
    row.missing = "the injection library reads no counters";
  }
  return rows;
}

void require_injection_library(const fs::path& library) {
  if (!fs::exists(library)) {
    throw std::invalid_argument(
        fmt::format("there is no {}, which profiles other programs; was abba built without CUDA?",
                    library.string()));
  }
  // The driver would pass over a library that does not load, and say nothing.
  std::istringstream lines(base::run_child({"ldd", library}).output);
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with("not found")) continue;
    throw std::invalid_argument(
        fmt::format("{} cannot be loaded ({}); put CUPTI's folder in LD_LIBRARY_PATH",
                    library.string(), line.substr(line.find_first_not_of('\t'))));
  }
}

KernelLog::KernelLog(const fs::path& library) {
  for (const auto& [name, value] : {std::pair{"ABBA_KERNEL_LOG", folder_.path()},
                                    {"CUDA_INJECTION64_PATH", library},
                                    {"NVTX_INJECTION64_PATH", library}}) {
    std::optional<std::string>& saved = saved_environment_[name];
    if (const char* before = std::getenv(name)) saved = before;
    setenv(name, value.c_str(), 1);
  }
}

KernelLog::~KernelLog() {
  for (const auto& [name, before] : saved_environment_) {
    before ? setenv(name.c_str(), before->c_str(), 1) : unsetenv(name.c_str());
  }
}

void KernelLog::read_line(Process& process, const std::string& line) {
  KernelTrace::Launch launch{.stream = {process.index, 0}};
  if (std::sscanf(line.c_str(), "%zu %" SCNu64 " %" SCNu64 " %" SCNu64, &launch.kernel,
                  &launch.stream.second, &launch.start_ns, &launch.end_ns) == 4) {
    launch.kernel = process.kernels.at(launch.kernel);
    return trace_.launches.push_back(launch);
  }
  const sdk::Json note = base::parse_json(line);
  if (note.contains("kernel")) {
    process.kernels.push_back(trace_.kernels.size());
    trace_.kernels.push_back(note["kernel"]);
  }
  if (note.contains("device")) trace_.devices.insert(note["device"].get<std::string>());
  if (note.contains("problem")) trace_.problems.insert(note["problem"].get<std::string>());
  if (note.contains("state")) {
    process.state = note["state"] == "ended" ? State::kEnded : State::kLaunching;
  }
  process.flushed = note.value("flushed", process.flushed);
}

// Reads the whole lines that are new. Returns whether no process still owes a flush.
bool KernelLog::catch_up() {
  for (const fs::path& path : fs::directory_iterator(folder_.path())) {
    if (path.filename() != "flush") processes_.try_emplace(path, Process{processes_.size()});
  }
  bool complete = true;
  for (auto& [path, process] : processes_) {
    const bool alive = is_alive(path);  // Before reading: a dead process has written all it will.
    std::ifstream file(path);
    file.seekg(process.offset);
    for (std::string line; std::getline(file, line) && !file.eof();) {
      read_line(process, line);
      process.offset += std::ssize(line) + 1;
    }
    if (process.state != State::kLaunching) continue;
    if (alive) {
      complete = complete && process.flushed >= requests_;
    } else {
      process.state = State::kEnded;
      trace_.problems.insert(
          "a process was killed or skipped its exit handlers, so its last launches may be missing");
    }
  }
  return complete;
}

KernelTrace KernelLog::take() {
  std::ofstream(folder_.path() / "flush", std::ios::app) << '.';
  ++requests_;
  const double deadline = steady_seconds() + kSecondsToFlush;
  while (!catch_up()) {
    if (steady_seconds() > deadline) {
      trace_.problems.insert("a process did not flush, so its last launches may be missing");
      break;
    }
    base::sleep_seconds(0.01);
  }
  return {trace_.kernels, std::exchange(trace_.launches, {}), trace_.devices,
          std::exchange(trace_.problems, {})};
}

std::string KernelLog::why_empty(const KernelTrace& trace) const {
  const auto idle = [](const auto& process) { return process.second.state == State::kIdle; };
  std::string why = "CUPTI delivered none; does the program use a profiler of its own?";
  if (std::ranges::all_of(processes_, idle)) why = "CUDA was started, but nothing was launched";
  if (processes_.empty()) why = "no process started CUDA, or none kept abba's environment";
  if (!trace.problems.empty()) why = fmt::to_string(fmt::join(trace.problems, "; "));
  return "no kernel was recorded: " + why;
}

}  // namespace abba::tuner
