#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "tests/nightly/night_fixture.hpp"
#include "tuner/jobs/nightly/night_file.hpp"

namespace abba::simulation {
namespace {

class NightFile : public NightTest {
 public:
  tuner::NightFile read_with(const Json& keys) {
    write_night(keys);
    return tuner::read_night_file(folder_ / "nightly.json");
  }
};

RC_GTEST_FIXTURE_PROP(NightFile, AMatrixHasEachCombinationOnce, ()) {
  const auto axis = rc::gen::nonEmpty(
      rc::gen::resize(6, rc::gen::container<std::vector<int64_t>>(rc::gen::inRange(1, 100))));
  const std::vector<int64_t> batches = *axis, experts = *axis;
  const Json matrix = {{"batch", batches}, {"extra", {{"experts", experts}}}};
  std::set<std::pair<int64_t, int64_t>> wanted, found;
  for (const int64_t batch : batches) {
    for (const int64_t count : experts) wanted.emplace(batch, count);
  }
  const auto cells = read_with({{"matrix", Json::array({matrix, matrix})}}).cells;
  for (const sdk::Cell& cell : cells) found.emplace(cell.batch, cell.extra.at("experts"));
  RC_ASSERT(found == wanted);
  RC_ASSERT(cells.size() == wanted.size());
}

TEST_F(NightFile, OnlySeededCellsHaveATemperatureAndASeed) {
  const Json matrix = {{"sampling", {"greedy", "seeded"}}, {"temperature", {0.5, 1}}};
  const auto cells = read_with({{"matrix", matrix}, {"seed", 7}}).cells;
  ASSERT_EQ(cells.size(), 3U);
  EXPECT_EQ(Json(cells[0]), Json(sdk::Cell()));
  EXPECT_EQ(cells[1].temperature, 0.5);
  EXPECT_EQ(cells[2].sampling_seed, 7U);
}

TEST_F(NightFile, WeightsFollowTheModelsName) {
  const Json matrix = {{"model", "llama-8b"}, {"weights", {"q8_0", "fp8"}}};
  const auto cells = read_with({{"matrix", matrix}}).cells;
  ASSERT_EQ(cells.size(), 2U);
  EXPECT_EQ(Json(cells[1]), Json(sdk::Cell{.model = "llama-8b:fp8"}));
}

TEST_F(NightFile, MistakesAreRefusedByNameAndRecordNothing) {
  const Json wide = std::vector<int>(40, 1);
  const std::vector<std::pair<Json, std::string>> mistakes = {
      {{{"refrence", "v1"}}, "reference"},
      {{{"matrix", {{"batches", 1}}}}, "batch"},
      {{{"matrix", {{"batch", 0}}}}, "matrix.batch"},
      {{{"matrix", {{"batch", Json::array()}}}}, "is empty"},
      {{{"matrix", {{"sampling", "random"}}}}, "seeded"},
      {{{"matrix", {{"temperature", 0.7}}}}, "seeded"},
      {{{"matrix", {{"extra", {{"batch", 2}}}}}}, "own keys"},
      {{{"matrix", {{"batch", wide}, {"context", wide}}}}, "more than 1000 cells"},
      {{{"matrix", nullptr}}, "matrix is missing"},
      {{{"budget", nullptr}}, "budget"},
      {{{"threshold", 0.5}}, "threshold"},
      {{{"devices", "auto"}}, "devices"},
      {{{"devices", Json::array({"cpu", "cuda:0"})}}, "devices"},
      {{{"ref", "main"}, {"worker", "./engine"}}, "exclude each other"},
      {{{"reference", {{"plan", "plain"}}}}, "needs a"},
      {{{"slurm", {{"options", Json::array({"-p", "gpu"})}}}}, "--partition=gpu"}};
  for (const auto& [keys, cause] : mistakes) {
    write_night(keys);
    expect_refusal("nightly nightly.json", cause);
  }
  expect_refusal("nightly missing.json", "missing.json");
  expect_refusal("nightly --task nightly.json", "not a task");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "abba.db"));
}

TEST(NightExamples, AreValid) {
  const std::filesystem::path examples = ABBA_EXAMPLES;
  if (!exists(examples)) GTEST_SKIP() << "the sources are not on this machine";
  EXPECT_EQ(tuner::read_night_file(examples / "nightly/nightly.json").cells.size(), 12U);
  EXPECT_EQ(tuner::read_night_file(examples / "cuda/nightly.json").cells.size(), 2U);
}

}  // namespace
}  // namespace abba::simulation
