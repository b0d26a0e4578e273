#include "base/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include <cerrno>
#include <system_error>

#include "base/clock.hpp"
#include "base/interrupts.hpp"

namespace abba::base {
namespace {

namespace fs = std::filesystem;

// Every named lock is one byte of this empty file, so a killed run leaves nothing behind.
constexpr const char* kFileOfNames = "/tmp/abba.lock";
constexpr mode_t kEveryone = 0666;

[[noreturn]] void throw_lock_error(const fs::path& path) {
  throw fs::filesystem_error("cannot lock", path, {errno, std::generic_category()});
}

Descriptor open_file_of_names() {
  // Linux refuses a plain O_CREAT on another user's file in /tmp.
  Descriptor file(open(kFileOfNames, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, kEveryone));
  if (file.get() >= 0) {
    fchmod(file.get(), kEveryone);
    return file;
  }
  file = Descriptor(open(kFileOfNames, O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (file.get() < 0) throw_lock_error(kFileOfNames);
  return file;
}

off_t byte_of(std::string_view name) {
  return static_cast<off_t>(XXH3_64bits(name.data(), name.size()) >> 2);
}

struct flock one_byte(off_t byte) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

}  // namespace

FileLock::FileLock(fs::path path) : path_(std::move(path)) {
  const int access = fs::is_directory(path_) ? O_RDONLY : O_RDWR | O_CREAT;
  file_ = Descriptor(open(path_.c_str(), access | O_CLOEXEC, kEveryone));
  if (file_.get() < 0) throw_lock_error(path_);
}

FileLock::FileLock(fs::path path, Descriptor file, off_t byte)
    : path_(std::move(path)), file_(std::move(file)), byte_(byte) {}

FileLock FileLock::named(std::string_view name) {
  return {kFileOfNames, open_file_of_names(), byte_of(name)};
}

bool FileLock::is_held(std::string_view name) {
  struct flock lock = one_byte(byte_of(name));
  return fcntl(open_file_of_names().get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool FileLock::try_take() {
  struct flock range = one_byte(byte_.value_or(0));
  const int result =
      byte_ ? fcntl(file_.get(), F_OFD_SETLK, &range) : flock(file_.get(), LOCK_EX | LOCK_NB);
  if (result == 0) return true;
  if (errno == EAGAIN || errno == EACCES) return false;
  throw_lock_error(path_);
}

void FileLock::take() {
  constexpr double kSecondsBetweenTries = 0.05;
  while (!try_take()) {
    check_interrupt();
    sleep_seconds(kSecondsBetweenTries);
  }
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace abba::base
