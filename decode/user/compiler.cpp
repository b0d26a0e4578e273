#include "decode/user/compiler.hpp"

#include <fmt/ranges.h>
#include <sched.h>

#include <atomic>
#include <fstream>
#include <future>
#include <iostream>
#include <random>

#include "base/cache_folder.hpp"
#include "base/run_child.hpp"
#include "decode/user/embedded.hpp"
#include "decode/user/kernel_file.hpp"
#include "decode/user/shared_object.hpp"

namespace abba::decode {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostCompilers = 32;
constexpr double kMostSecondsToCompile = 300;
constexpr size_t kMostLogBytes = size_t{16} << 20;

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

std::vector<std::string> compiler_for(bool cuda) {
  if (cuda) return {fs::read_symlink("/proc/self/exe").replace_filename("abba-nvrtc")};
  const char* named = std::getenv("CXX");
  const std::vector<std::string> words = words_of(named == nullptr ? "" : named);
  return words.empty() ? std::vector<std::string>{"c++"} : words;
}

// Other processes, on other machines too, may be making the same file.
fs::path temporary_beside(const fs::path& path) {
  std::random_device random;
  return fmt::format("{}.{:x}{:x}", path.string(), random(), random());
}

void write_headers(const fs::path& folder) {
  for (const auto& [name, text] : embedded_files()) {
    const fs::path path = folder / name;
    if (!name.starts_with("kernels/") || fs::exists(path)) continue;
    fs::create_directories(path.parent_path());
    const fs::path temporary = temporary_beside(path);
    if (!(std::ofstream(temporary) << text << std::flush)) {
      throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
    }
    fs::rename(temporary, path);
  }
}

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : kMostCompilers;
}

std::string first_error_in(const std::string& log) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    for (const char* sign : {"error", "undefined reference"}) {
      if (line.find(sign) != line.npos) return fmt::format("{:.400}", line);
    }
  }
  return fmt::format("{:.400}", base::join_lines(log, "; "));
}

}  // namespace

KernelCompiler::KernelCompiler(const std::string& architecture)
    : cuda_(!architecture.empty()), command_(compiler_for(cuda_)) {
  std::vector<std::string> asking = command_;
  asking.emplace_back("--version");
  const base::RunResult version = base::run_child(asking);
  if (!version.succeeded()) {
    throw std::invalid_argument(
        fmt::format("{} does not run: {}", asking[0], first_error_in(version.errors)));
  }
  const std::string options = cuda_ ? ABBA_USER_CUDA_FLAGS " -arch=" + architecture
                                    : ABBA_USER_CXX_FLAGS
                                  " -DABBA_ENTRY=abba_kernel -shared -Wl,-z,defs -x c++ -";
  // Where abba-nvrtc is installed has no bearing on its results.
  folder_ = base::cache_folder("kernels") /
            hash_of_text(fmt::format("{} {} {} {}", fmt::join(std::span(command_).subspan(1), " "),
                                     version.output, options, user::interface_hash()));
  write_headers(folder_);
  std::ranges::copy(words_of(options), std::back_inserter(command_));
  command_.push_back("-I" + folder_.string());
}

fs::path KernelCompiler::path_of(const std::string& text) const {
  return folder_ / (hash_of_text(text) + (cuda_ ? ".cubin" : ".so"));
}

bool KernelCompiler::is_compiled(const std::string& text) const {
  const fs::path path = path_of(text);
  return errors_.contains(path) || fs::exists(path);
}

std::string KernelCompiler::compile_one(const std::string& text) const {
  const fs::path temporary = temporary_beside(path_of(text));
  std::vector<std::string> command = command_;
  command.insert(command.end(), {"-o", temporary});
  // In the cache's folder, so that no file of the user's is included without being hashed.
  const base::RunResult result = base::run_child(command, {.surroundings = {.folder = folder_},
                                                           .input = text,
                                                           .timeout = kMostSecondsToCompile,
                                                           .most_bytes = kMostLogBytes});
  if (result.succeeded()) {
    fs::rename(temporary, path_of(text));
    return {};
  }
  fs::remove(temporary);
  return result.errors + (result.ending == base::RunResult::Ending::kTimedOut
                              ? "error: the compiler took more than 5 minutes"
                              : "the compiler " + base::describe_exit(result.exit_status));
}

void KernelCompiler::compile(size_t count, const std::function<std::string(size_t)>& text_of) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    std::map<fs::path, std::string> errors;
    for (size_t i = 0; (i = next++) < count;) {
      const std::string text = text_of(i);
      if (is_compiled(text)) continue;
      if (std::string log = compile_one(text); !log.empty()) errors[path_of(text)] = std::move(log);
    }
    return errors;
  };
  std::vector<std::future<std::map<fs::path, std::string>>> threads(
      std::min({count, usable_cores(), kMostCompilers}));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.wait();
  for (auto& thread : threads) errors_.merge(thread.get());
}

std::unique_ptr<user::Program> KernelCompiler::load(const std::string& text) const {
  const fs::path path = path_of(text);
  if (const auto log = errors_.find(path); log != errors_.end()) {
    std::cerr << log->second << '\n';
    throw std::invalid_argument("does not compile: " + first_error_in(log->second));
  }
  std::ostringstream image;
  image << std::ifstream(path, std::ios::binary).rdbuf();
#ifdef ABBA_HAS_CUDA
  if (cuda_) return user::load_cubin(image.str());
#endif
  return load_shared_object(path, image.str());
}

}  // namespace abba::decode
