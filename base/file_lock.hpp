#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace abba::base {

// An exclusive lock, held from when it is taken until this object ends. The kernel frees it when
// its holder dies. Failures are thrown as std::filesystem::filesystem_error.
class FileLock {
 public:
  // On a folder, or on a file, which is made if need be. One on a file also holds between machines
  // that share it.
  explicit FileLock(std::filesystem::path path);
  // On a name, among the abba processes of this machine.
  static FileLock named(std::string_view name);
  // Whether anyone holds that name's lock. Asking does not take it, even for a moment.
  static bool is_held(std::string_view name);

  bool try_take();
  // Waits for it. Can throw Interrupted.
  void take();

 private:
  FileLock(std::filesystem::path path, Descriptor file, off_t byte);

  std::filesystem::path path_;
  Descriptor file_;
  std::optional<off_t> byte_;  // Empty for the whole file.
};

std::string host_name();

}  // namespace abba::base
