#include "results/exchange/recording.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tests/search/recordings.hpp"

namespace abba::recordings {
namespace {

using results::parse_recording;
using results::Recording;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Entry> any_entries() {
  // With what would confuse a scan for brackets or quotes.
  const auto text =
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab{}[]\"\\, ")));
  std::vector<Entry> entries(*rc::gen::inRange(1, 8));
  for (int number = -2; Entry & entry : entries) {
    entry.parameters = {{"width", number++}, {"layout", *text}, {"alpha", 0.5}};
    entry.milliseconds.resize(*rc::gen::inRange(0, 4));
    for (double& sample : entry.milliseconds) sample = *rc::gen::inRange(1, 1 << 20) / 7.0;
  }
  return entries;
}

std::string in_any_form(const std::vector<Entry>& entries) {
  return (*rc::gen::element(false, true) ? as_cache(entries) : as_t4(entries))
      .dump(*rc::gen::element(-1, 0, 2));
}

void assert_is_start_of(const Recording& recording, const std::vector<Entry>& entries) {
  RC_ASSERT(recording.parameters == std::vector<std::string>({"width", "layout", "alpha"}));
  for (size_t i = 0; const Recording::Configuration& configuration : recording.configurations) {
    const Entry& entry = entries.at(i++);
    std::vector<double> wanted = entry.milliseconds;
    for (double& sample : wanted) sample *= 1e-3;
    RC_ASSERT(configuration.name == key_of(entry));
    RC_ASSERT(configuration.values.at(1).dump() == entry.parameters["layout"].dump());
    RC_ASSERT(configuration.seconds == wanted);
    RC_ASSERT(configuration.failure == (wanted.empty() ? "RuntimeFailedConfig" : ""));
  }
}

RC_GTEST_PROP(Recordings, BothFormatsReadBack, ()) {
  const std::vector<Entry> entries = any_entries();
  const Recording recording = parse_recording(in_any_form(entries));
  RC_ASSERT(!recording.interrupted);
  RC_ASSERT(recording.configurations.size() == entries.size());
  assert_is_start_of(recording, entries);
}

RC_GTEST_PROP(Recordings, ACutFileKeepsEveryWholeEntry, ()) {
  const std::vector<Entry> entries = any_entries();
  const auto whole = *rc::gen::inRange<size_t>(1, entries.size() + 1);
  const std::string text = as_cache(entries).dump();
  const size_t end = as_cache({entries.begin(), entries.begin() + whole}).dump().size() - 2;
  const size_t cut = *rc::gen::inRange(end, std::min(end + 30, text.size()));
  const Recording recording = parse_recording(text.substr(0, cut));
  RC_ASSERT(recording.interrupted);
  RC_ASSERT(recording.configurations.size() == whole);
  assert_is_start_of(recording, entries);
}

RC_GTEST_PROP(Recordings, DamageIsRefusedOrLeavesASoundRecording, ()) {
  std::string text = in_any_form(any_entries());
  for (int edits = *rc::gen::inRange(1, 4); edits > 0; --edits) {
    const auto at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size()));
    text[at] = *rc::gen::elementOf(std::string("{}[]\",:-0e\\ \xFF\0", 14));
  }
  try {
    const Recording recording = parse_recording(text);
    for (const Recording::Configuration& one : recording.configurations) {
      RC_ASSERT(one.values.size() == recording.parameters.size());
      RC_ASSERT(one.seconds.empty() != one.failure.empty());
      for (const double sample : one.seconds) RC_ASSERT(sample > 0);
    }
  } catch (const std::invalid_argument& error) {
    RC_ASSERT(*error.what() != '\0');
  }
}

Recording::Configuration cache_entry(const std::string& fields) {
  return parse_recording(R"({"cache": {"1": {"x": 1, )" + fields +
                         R"(}}, "tune_params_keys": ["x"]})")
      .configurations.at(0);
}

TEST(Recordings, ACacheMarksFailuresInSeveralWays) {
  EXPECT_EQ(cache_entry(R"("time": "InvalidConfig", "times": [1])").failure, "InvalidConfig");
  EXPECT_EQ(cache_entry(R"("__error__": "CompilationFailedConfig")").failure,
            "CompilationFailedConfig");
  for (const std::string time : {"1e20", "NaN", "Infinity", "null", "0", "-1"}) {
    EXPECT_EQ(cache_entry(R"("times": [1], "time": )" + time).failure, "its time is not valid");
  }
  EXPECT_EQ(cache_entry(R"("GFLOP/s": 3)").failure, "no time was recorded");
}

TEST(Recordings, AMeanStandsInForMissingSamples) {
  EXPECT_THAT(cache_entry(R"("power": NaN, "time": 2000)").seconds, ElementsAre(2.0));
}

TEST(Recordings, T4RowsAreNamedAsPythonWouldInTheFirstRowsOrder) {
  const Recording recording = parse_recording(
      "\xEF\xBB\xBF"
      R"({"results": [
    {"configuration": {"y": true, "x": "row"}, "times": {"runtimes": [9]}},
    {"configuration": {"x": 1.5, "y": false}, "invalidity": "compile"},
    {"configuration": {"y": true, "x": "row"}, "times": {"compilation_time": 7},
     "measurements": [{"value": 5, "name": "power"}, {"value": 3, "name": "time"}]}],
    "metadata": {"timeunit": "seconds"}})");
  ASSERT_EQ(recording.configurations.size(), 2);
  EXPECT_EQ(recording.configurations[0].name, "True,row");
  EXPECT_THAT(recording.configurations[0].seconds, ElementsAre(3.0));
  EXPECT_EQ(recording.configurations[1].name, "False,1.5");
  EXPECT_EQ(recording.configurations[1].failure, "compile");
}

Recording::Configuration t4_row(const std::string& fields, const std::string& metadata = "") {
  return parse_recording(R"({"results": [{"configuration": {"x": 1}, )" + fields +
                         R"(}], "metadata": {)" + metadata + "}}")
      .configurations.at(0);
}

TEST(Recordings, AMeasurementsOwnUnitIsHonoured) {
  const auto timed = [](const std::string& unit) {
    return R"("times": {"runtimes": [4]}, "measurements": [{"unit": ")" + unit +
           R"(", "name": "time", "value": 4}])";
  };
  for (const auto& [unit, seconds] :
       {std::pair("s", 4.0), {"us", 4e-6}, {"ms", 4e-3}, {"", 4e-3}}) {
    EXPECT_EQ(t4_row(timed(unit)).time, seconds) << unit;
    EXPECT_THAT(t4_row(timed(unit)).seconds, ElementsAre(seconds)) << unit;
  }
  const Recording::Configuration both = t4_row(timed("ms"), R"("timeunit": "seconds")");
  EXPECT_EQ(both.time, 4e-3);
  EXPECT_THAT(both.seconds, ElementsAre(4.0));
  EXPECT_THROW(t4_row(timed("cycles")), std::invalid_argument);
  EXPECT_EQ(t4_row(timed("s") + R"(, "correctness": 0)").failure, "correctness");
}

TEST(Recordings, ContradictionsGetANotice) {
  const auto notices = [](const std::string& entries) {
    return parse_recording(R"({"tune_params_keys": ["x"], "cache": {)" + entries + "}}").notices;
  };
  EXPECT_THAT(notices(R"("1": {"x": 1, "time": 9.99, "times": [10, 11]})"), testing::IsEmpty());
  EXPECT_THAT(notices(R"("1": {"x": 1, "time": 8, "times": [10, 11]})"),
              ElementsAre(HasSubstr("outside its own samples in 1 of 1")));
  EXPECT_THAT(notices(R"("1": {"x": 1, "time": 8}, "1": {"x": 1, "time": 9})"),
              ElementsAre(HasSubstr("1 of its 2 entries repeat")));
}

TEST(Recordings, RefusalsNameTheCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {" \n", "empty"},
           {"[1]", "not a JSON object"},
           {"{}", "no configurations"},
           {"{}\n{}", "line 2: text follows"},
           {"{\n\"a: 1,\n\"b\": 2}", "line 2: a quote is not closed"},
           {"{\"tune_params_keys\": [\"x\"], \"cache\": {\n\n\"1\": {\"x\": 1,5}}}", "line 3"},
           {R"({"cache": [})", "brackets do not match"},
           {R"({"cache": {)", "breaks off"},
           {R"({"cache": )" + std::string(1 << 20, '['), "nested deeper"},
           {R"({"cache": {"1": {"x": 1}}})", "tune_params_keys"},
           {R"({"tune_params_keys": ["x", "y"], "cache": {"1": {"x": 1}}})", "1: 'y' is missing"},
           {R"({"metadata": {"timeunit": "ticks"}})", "timeunit 'ticks'"},
           {R"({"results": [{"configuration": {"x": 1}}, {"configuration": {"z": 1}}]})",
            "configuration 2: the first has no parameter 'z'"}}) {
    EXPECT_THAT([&text = text] { parse_recording(text); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace abba::recordings
