#include "base/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "base/clock.hpp"
#include "base/interrupts.hpp"

namespace abba::base {
namespace {

constexpr int kSignalled = 128;

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains({*entry, std::strcspn(*entry, "=")})) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

// Starts a program in a process group (0 for a new one) with the given standard streams.
pid_t spawn(std::vector<std::string> arguments, pid_t group, std::initializer_list<int> streams,
            const Surroundings& surroundings = {}) {
  std::vector<std::string> environment = environment_with(surroundings.variables);
  const std::vector<char*> pointers = pointers_to(arguments), variables = pointers_to(environment);

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  int target = 0;
  for (const int stream : streams) posix_spawn_file_actions_adddup2(&actions, stream, target++);
  if (!surroundings.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, surroundings.folder.c_str());
  }
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = -1;
  const int error =
      posix_spawnp(&pid, pointers[0], &actions, &attributes, pointers.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::invalid_argument(
        fmt::format("cannot start '{}': {}", arguments[0], std::strerror(error)));
  }
  return pid;
}

}  // namespace

ChildProcess::Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "pipe");
  }
  read = Descriptor(ends[0]);
  write = Descriptor(ends[1]);
}

void ChildProcess::Stream::fill() {
  std::array<char, 1 << 16> chunk;
  const ssize_t count = read(pipe.read.get(), chunk.data(), chunk.size());
  if (count > 0) buffer.text.append(chunk.data(), count);
  if (count == 0) pipe.read = Descriptor();
}

ChildProcess::ChildProcess(const std::vector<std::string>& arguments, LineHandler on_error_line,
                           const Surroundings& surroundings)
    : on_error_line_(std::move(on_error_line)) {
  // The guard leads the group, and kills it when the kernel closes our end of the lifeline. A
  // parent-death signal would reach only a shell, and not the hung engine below it.
  guard_ = spawn({"/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -9 0"}, 0,
                 {lifeline_.read.get()});
  try {
    started_ = steady_seconds();
    child_ = spawn(arguments, guard_,
                   {input_.read.get(), output_.pipe.write.get(), errors_.pipe.write.get()},
                   surroundings);
  } catch (...) {
    kill_all();
    throw;
  }
  ending_ = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, child_, 0)));
  // The input's reading end stays open here, so that writing to a dead child raises no SIGPIPE.
  output_.pipe.write = Descriptor();
  errors_.pipe.write = Descriptor();
  fcntl(input_.write.get(), F_SETFL, O_NONBLOCK);
}

ChildProcess::~ChildProcess() { kill_all(); }

void ChildProcess::close_input() {
  input_closing_ = true;
  if (unsent_.empty()) input_.write = Descriptor();
}

void ChildProcess::kill_all() {
  kill(-guard_, SIGKILL);
  if (child_ > 0 && !exit_status_) {
    kill(child_, SIGKILL);  // It may have left the group.
    waitpid(child_, nullptr, 0);
  }
  waitpid(guard_, nullptr, 0);
}

// Returns whether the program has just ended.
bool ChildProcess::reap() {
  int status = 0;
  if (exit_status_ || waitpid(child_, &status, WNOHANG) != child_) return false;
  exit_status_ = WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
  ending_ = Descriptor();
  return true;
}

// Waits for any pipe or the program's end, and returns whether one came.
bool ChildProcess::exchange() {
  const bool exit_is_near = output_.pipe.read.get() < 0;
  const int milliseconds = exit_status_ ? 0 : exit_is_near ? 1 : 50;
  std::array<pollfd, 4> pipes{{{output_.pipe.read.get(), POLLIN},
                               {errors_.pipe.read.get(), POLLIN},
                               {unsent_.empty() ? -1 : input_.write.get(), POLLOUT},
                               {ending_.get(), POLLIN}}};
  if (poll(pipes.data(), pipes.size(), milliseconds) <= 0) return false;
  if (pipes[0].revents != 0) output_.fill();
  if (pipes[1].revents != 0) errors_.fill();
  if (pipes[2].revents != 0) {
    const ssize_t count = write(input_.write.get(), unsent_.data(), unsent_.size());
    if (count > 0) unsent_.erase(0, count);
    if (input_closing_) close_input();
  }
  return true;
}

std::optional<std::string> ChildProcess::read_line(double deadline) {
  for (bool ended = false;;) {
    while (const auto line = errors_.buffer.take_line(ended)) on_error_line_(*line);
    if (auto line = output_.buffer.take_line(ended)) return line;
    check_interrupt();
    if (ended || steady_seconds() > deadline) return std::nullopt;
    if (reap()) kill(-guard_, SIGKILL);  // Its descendants could hold the pipes open.
    const bool ready = exchange();
    ended = exit_status_ && !ready;
  }
}

bool ChildProcess::read_some(std::string& output, std::string& errors) {
  check_interrupt();
  const bool ready = exchange();
  reap();
  output += std::exchange(output_.buffer.text, {});
  errors += std::exchange(errors_.buffer.text, {});
  return ready;
}

std::string describe_exit(int status) {
  if (status > kSignalled && status < kSignalled + NSIG) {
    return fmt::format("died ({})", strsignal(status - kSignalled));
  }
  return fmt::format("exited with status {}", status);
}

}  // namespace abba::base
