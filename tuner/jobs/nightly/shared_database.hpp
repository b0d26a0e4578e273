#pragma once

#include <filesystem>

#include "base/scratch_folder.hpp"
#include "results/store/database.hpp"

namespace abba::tuner {

// A working copy, on local disk, of a database that is kept on a shared file system. SQLite's
// write-ahead log needs memory that is shared by all who open the file, and its locks are not to be
// trusted over a network, so the shared file is only ever copied, and replaced whole.
class SharedDatabase {
 public:
  // Starts empty if there is no such file.
  explicit SharedDatabase(std::filesystem::path shared);

  std::string local_path() const { return scratch_.path() / "task.db"; }
  // Publishes what has been committed. The file that it leaves needs no write-ahead log.
  void save() const;

 private:
  std::filesystem::path shared_;
  base::ScratchFolder scratch_{"abba-task"};
};

}  // namespace abba::tuner
