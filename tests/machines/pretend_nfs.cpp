// Preloaded, it says that every file is on NFS.

#include <linux/magic.h>
#include <sys/vfs.h>

extern "C" int statfs(const char* /*path*/, struct statfs* system) noexcept {
  *system = {};
  system->f_type = NFS_SUPER_MAGIC;
  return 0;
}
