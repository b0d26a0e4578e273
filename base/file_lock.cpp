#include "base/host_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include <cerrno>
#include <system_error>

namespace abba::results {
namespace {

// Every lock is one byte of this empty file, so a killed run leaves nothing behind.
constexpr const char* kLockFile = "/tmp/abba.lock";
constexpr mode_t kEveryone = 0666;

Descriptor open_lock_file() {
  // Linux refuses a plain O_CREAT on another user's file in /tmp.
  Descriptor file(open(kLockFile, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, kEveryone));
  if (file.get() >= 0) {
    fchmod(file.get(), kEveryone);
    return file;
  }
  file = Descriptor(open(kLockFile, O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (file.get() < 0) throw std::system_error(errno, std::generic_category(), kLockFile);
  return file;
}

struct flock one_byte(off_t byte) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

}  // namespace

HostLock::HostLock(std::string_view name)
    : file_(open_lock_file()),
      byte_(static_cast<off_t>(XXH3_64bits(name.data(), name.size()) >> 2)) {}

bool HostLock::try_take() {
  struct flock lock = one_byte(byte_);
  if (fcntl(file_.get(), F_OFD_SETLK, &lock) == 0) return true;
  if (errno == EAGAIN || errno == EACCES) return false;
  throw std::system_error(errno, std::generic_category(), kLockFile);
}

bool HostLock::held_elsewhere() const {
  struct flock lock = one_byte(byte_);
  return fcntl(file_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace abba::results
