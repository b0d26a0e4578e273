// Files that a command writes when it is killed, or the disk is full.

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

class OutputFiles : public CommandTest {
 protected:
  void SetUp() override { ASSERT_EQ(abba("tune --worker " + worker(small_engine())).status, 0); }

  int64_t drafts() const {
    return std::ranges::count_if(
        std::filesystem::directory_iterator(folder_),
        [](const auto& entry) { return entry.path().extension() == ".part"; });
  }
};

TEST_F(OutputFiles, TheDraftOfAKilledWriterIsRemovedButNoOtherFile) {
  // No process has an id above 2^22.
  for (const char* name : {"table.json.5000000.part", "table.json.1.part", "table.json.mine.part"})
    write(name, "");
  ASSERT_EQ(abba("dispatch --output table.json").status, 0);
  EXPECT_FALSE(std::filesystem::exists(folder_ / "table.json.5000000.part"));
  EXPECT_EQ(drafts(), 2);
}

TEST_F(OutputFiles, AFullDiskIsStatus3EverywhereAndKeepsTheOldFile) {
  ASSERT_EQ(abba("dispatch --output table.json").status, 0);
  const std::string table = read("table.json");
  const std::string engine = worker(small_engine());
  for (const std::string& command : std::vector<std::string>{
           "dispatch --from table.json --output table.json", "export --output table.json",
           "tune --db new.db --worker " + engine, "merge --db new.db abba.db", "report",
           "compare --plan-b plain --markdown receipt.md --worker " + engine}) {
    const Outcome outcome = Abba(folder_, command, "ulimit -f 0;").finish();
    EXPECT_EQ(outcome.status, 3) << command << ": " << outcome.err;
  }
  for (const char* command : {"dispatch --output /dev/full", "export --output /dev/full",
                              "dispatch >/dev/full", "runs >/dev/full"}) {
    expect_refusal(command, "cannot write", 3);
  }
  EXPECT_EQ(read("table.json"), table);
  EXPECT_EQ(drafts(), 0);
  expect_refusal("dispatch --output nowhere/table.json", "No such file");
}

}  // namespace
}  // namespace abba::simulation
