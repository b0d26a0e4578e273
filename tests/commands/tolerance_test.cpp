#include "tuner/space/tolerance.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "tests/lab/support.hpp"

namespace abba::simulation {
namespace {

using testing::ElementsAre;
using tuner::NumberType;

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string npy_of(const std::vector<float>& values, const std::string& shape) {
  const std::string header =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}), }}\n", shape);
  return "\x93NUMPY" + bytes_of<uint16_t>({1, static_cast<uint16_t>(header.size())}) + header +
         bytes_of(values);
}

TEST(Tolerance, ReadsHalfPrecision) {
  EXPECT_THAT(tuner::numbers_in_raw(bytes_of<uint16_t>({0x3c00, 0xc100, 1, 0x7bff, 0xfc00}),
                                    NumberType::kFloat16)
                  .values,
              ElementsAre(1, -2.5, 0x1p-24, 65504, -HUGE_VAL));
  EXPECT_THAT(
      tuner::numbers_in_raw(bytes_of<uint16_t>({0x3f80, 0xc020}), NumberType::kBfloat16).values,
      ElementsAre(1, -2.5));
}

TEST(Tolerance, AddsTheAbsoluteAndTheRelativeAndLetsNoNanPass) {
  const auto used = [](const char* result, const char* reference) {
    return tuner::tolerance_used(tuner::numbers_in_text(result), tuner::numbers_in_text(reference),
                                 {.absolute = 1, .relative = 0.25});
  };
  EXPECT_EQ(used("0.25, 9.5", "0, 8"), 0.5);
  EXPECT_EQ(used("-inf 2", "-inf 0"), 2);
  EXPECT_EQ(used("nan", "nan"), std::nullopt);
  EXPECT_EQ(used("1", "inf"), std::nullopt);
  EXPECT_THROW(used("1 2", "1"), std::invalid_argument);
  EXPECT_THROW(used("0x1f", "1"), std::invalid_argument);
  EXPECT_THROW(tuner::tolerance_used(tuner::numbers_in_npy(npy_of({1, 2}, "2, 1")),
                                     tuner::numbers_in_npy(npy_of({1, 2}, "1, 2")), {1}),
               std::invalid_argument);
}

RC_GTEST_PROP(Tolerance, AnNpyFileIsReadWholeOrRefused, (const std::vector<int16_t>& integers)) {
  const std::string file =
      npy_of({integers.begin(), integers.end()}, fmt::format("{},", integers.size()));
  RC_ASSERT(tuner::numbers_in_npy(file).values ==
            std::vector<double>(integers.begin(), integers.end()));
  const std::string cut = file.substr(0, *rc::gen::inRange<size_t>(0, file.size()));
  RC_ASSERT_THROWS_AS(tuner::numbers_in_npy(cut), std::invalid_argument);
}

class ToleratedCommand : public CommandTest {
 protected:
  // The settings are ever faster, and each copies its own file to be the result.
  void write_space(const std::string& bits_from, const std::string& tolerance) {
    write("space.json", fmt::format(R"json({{"parameters": {{"n": [1, 2, 3, 4]}},
        "command": "cp {{n}} out; cat out; echo; echo rate {{n}}", "figure_from": "regex:rate (.)",
        "better": "higher", "bits_from": "{}", "tolerance": {}}})json",
                                    bits_from, tolerance));
  }
  void expect_the_second_only_if_tolerated() {
    const Json tolerated = abba("tune --space space.json --fresh --json --bits tolerate").json();
    EXPECT_EQ(tolerated["plan"]["command"], "n=2");
    EXPECT_EQ(tolerated["bit_exact"], false);
    EXPECT_THAT(trial(tolerated, "command", "n=3")["reason"], HasSubstr("times the tolerance"));
    EXPECT_EQ(trial(tolerated, "command", "n=4")["status"], "wrong");
    EXPECT_EQ(abba("tune --space space.json --fresh --json").json()["plan"]["command"], "n=1");
  }
};

TEST_F(ToleratedCommand, AReorderedSumIsChosenFromJson) {
  for (int n = 0; const char* sum : {"1", "1.0000001", "1.01", "NaN"}) {
    write(std::to_string(++n), fmt::format(R"({{"y": [5, {}]}})", sum));
  }
  write_space("json:/y", R"({"relative": 1e-5})");
  expect_the_second_only_if_tolerated();
}

TEST_F(ToleratedCommand, AReorderedSumIsChosenFromNpyOrRawFloats) {
  const std::vector<std::vector<float>> sums{{5, 1}, {5, 1.000001F}, {5, 1.01F}, {5}};
  for (int n = 0; const auto& sum : sums)
    write(std::to_string(++n), npy_of(sum, std::to_string(sum.size())));
  write_space("file:out", R"({"absolute": 1e-5})");
  expect_the_second_only_if_tolerated();

  for (int n = 0; const auto& sum : sums) write(std::to_string(++n), bytes_of(sum));
  EXPECT_THAT(abba("tune --space space.json").err, HasSubstr("the tolerance needs a 'type'"));
  write("exact.json", "[5, 1.0000005]");
  write_space("file:out", R"({"absolute": 1e-5, "type": "float32", "reference": "exact.json"})");
  expect_the_second_only_if_tolerated();

  write("exact.json", "[5, 2]");
  EXPECT_THAT(abba("tune --space space.json --bits tolerate").err, HasSubstr("baseline is wrong"));
}

TEST_F(ToleratedCommand, MistakesGetOneClearLine) {
  write("1", "1");
  for (const auto& [tolerance, cause] :
       {std::pair(R"({"relativ": 1})", "relative"),
        {"{}", "needs 'absolute' or 'relative'"},
        {R"({"absolute": -1})", "from 0 up"},
        {R"({"absolute": 1, "type": "float"})", "float32"},
        {R"({"absolute": 1, "reference": "{n}.npy"})", "may have only"}}) {
    write_space("file:out", tolerance);
    expect_refusal("tune --space space.json", cause);
  }
  write_space("regex:^(1)", R"({"absolute": 1, "reference": "lost.npy"})");
  expect_refusal("tune --space space.json", "lost.npy: No such file");
}

}  // namespace
}  // namespace abba::simulation
