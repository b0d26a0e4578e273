#include "tuner/jobs/nightly/shared_database.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/descriptor.hpp"

namespace abba::tuner {

namespace fs = std::filesystem;

SharedDatabase::SharedDatabase(fs::path shared) : shared_(std::move(shared)) {
  // Opening the folder makes an NFS client forget what it had cached of the names in it.
  const base::Descriptor folder(open(shared_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (fs::exists(shared_)) fs::copy_file(shared_, local_path());
}

void SharedDatabase::save() const {
  const fs::path snapshot = scratch_.path() / "snapshot.db";
  const fs::path draft = shared_.string() + '.' + scratch_.path().filename().string();
  fs::remove(snapshot);
  results::Database(local_path(), results::Database::Access::kRead).copy_to(snapshot);
  fs::copy_file(snapshot, draft, fs::copy_options::overwrite_existing);
  const base::Descriptor file(open(draft.c_str(), O_RDONLY | O_CLOEXEC));
  if (fsync(file.get()) != 0) throw std::system_error(errno, std::generic_category(), draft);
  fs::rename(draft, shared_);
}

}  // namespace abba::tuner
