// abba-nvrtc OPTION... -o CUBIN: compiles standard input with NVRTC. As a program of its own, it
// can run on every core at once, and a crash in it ends no tune.

#include <dlfcn.h>
#include <nvrtc.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

namespace {

// NVRTC has no standard library. Each of these headers is as much of one as ours need.
constexpr const char* kStandardHeaders[] = {"cmath", "cstddef",  "cstdint",     "cstring", "math.h",
                                            "span",  "stdint.h", "string_view", "stddef.h"};
constexpr const char* kStandardLibrary = R"(#ifndef ABBA_STANDARD_LIBRARY
#define ABBA_STANDARD_LIBRARY
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using uintptr_t = uint64_t;
#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FC00000)
inline double ldexp(int value, int exponent) { return ldexp(static_cast<double>(value), exponent); }
namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
enum class byte : unsigned char {};
template <class T> constexpr T to_integer(byte value) { return static_cast<T>(value); }
template <class T> struct span { T* data; size_t size; };
struct string_view { const char* data; size_t size; };
}
#endif
)";

std::filesystem::path nvrtc_library() {
  Dl_info library{};
  dladdr(dlsym(RTLD_NEXT, "nvrtcVersion"), &library);
  return library.dli_fname;
}

int compile(std::vector<std::string> options, const std::string& output) {
  const std::filesystem::path headers = nvrtc_library().parent_path() / "../include";
  // Our headers declare functions for the host, which no kernel calls.
  options.insert(options.end(),
                 {"-default-device", "-I" + headers.string(), "-I" + (headers / "cccl").string()});
  // From 12.9 on, NVRTC would start the driver for a cache of its own.
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  if (std::pair(major, minor) >= std::pair(12, 9)) options.emplace_back("--no-cache");
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const std::string source(std::istreambuf_iterator<char>(std::cin), {});
  const std::vector<const char*> contents(std::size(kStandardHeaders), kStandardLibrary);

  nvrtcProgram program = nullptr;
  nvrtcResult status =
      nvrtcCreateProgram(&program, source.c_str(), "prelude", static_cast<int>(contents.size()),
                         contents.data(), kStandardHeaders);
  if (status == NVRTC_SUCCESS) {
    status = nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  }
  size_t size = 1;
  if (status != NVRTC_SUCCESS) {
    nvrtcGetProgramLogSize(program, &size);
    std::string log(size, '\0');
    nvrtcGetProgramLog(program, log.data());
    std::cerr << log.c_str() << nvrtcGetErrorString(status) << '\n';
    return 1;
  }
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  if (std::ofstream(output, std::ios::binary) << cubin << std::flush) return 0;
  std::cerr << "error: cannot write " << output << '\n';
  return 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() >= 2 && words[words.size() - 2] == "-o") {
    return compile({words.begin(), words.end() - 2}, words.back());
  }
  if (words.size() == 1 && words[0] == "--version") {
    // NVRTC gives no patch level, so the size of its library stands for one.
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    std::cout << "NVRTC " << major << '.' << minor << ", "
              << std::filesystem::file_size(nvrtc_library()) << " bytes\n";
    return 0;
  }
  std::cerr << "Usage: abba-nvrtc OPTION... -o CUBIN <SOURCE\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
