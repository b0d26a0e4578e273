// A comparison of commands does not pass what it did not measure.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "results/exchange/benchmark_output.hpp"
#include "tests/lab/support.hpp"
#include "tuner/workers/units.hpp"

namespace abba::simulation {
namespace {

class CommandGate : public CommandTest {
 protected:
  // Of commands that print `a` and `b`.
  Outcome compare(const std::string& a, const std::string& b, const std::string& options = "") {
    write("a.txt", a);
    write("b.txt", b);
    return abba("compare --command-a 'cat a.txt' --command-b 'cat b.txt' " + options);
  }

  static std::string benchmarks(const std::vector<std::pair<std::string, double>>& times) {
    Json rows = Json::array();
    for (const auto& [name, time] : times) {
      rows.push_back({{"name", name},
                      {"family_index", rows.size()},
                      {"real_time", time},
                      {"time_unit", "ms"}});
    }
    return Json({{"context", Json::object()}, {"benchmarks", rows}}).dump();
  }
};

TEST_F(CommandGate, AFigureThatEitherSideCouldNotGiveIsNoPass) {
  const std::string both = benchmarks({{"gemv", 1}, {"norm", 2}});
  const std::string vanished = benchmarks({{"norm", 2}});
  const std::string unreadable = benchmarks({{"gemv", 0}, {"norm", 2}});
  for (const auto& [a, b] : {std::pair(both, vanished),
                             {both, unreadable},
                             {unreadable, both},
                             {unreadable, unreadable}}) {
    const Outcome outcome = compare(a, b, "--json");
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    EXPECT_EQ(outcome.json()["not_run"][0]["cell"]["figure"], "gemv");
    EXPECT_EQ(outcome.json()["cells"][0]["verdict"], "same");
    EXPECT_EQ(compare(a, b, "--figure norm").status, 0);
  }
  EXPECT_EQ(compare(both, vanished, "--figure gemv").status, 3);

  // Nothing says that A would not have gone on to it.
  const std::string whole = benchmarks({{"norm", 2}, {"gemv", 1}});
  const std::string cut = R"({"context": {}, "benchmarks": [
      {"name": "norm", "real_time": 2, "time_unit": "ms"}, {"name": "ge)";
  EXPECT_EQ(compare(cut, whole, "--json").json()["not_run"][0]["cell"]["figure"], "gemv");

  const Outcome added = compare(vanished, both);
  EXPECT_EQ(added.status, 0);
  EXPECT_THAT(added.out, HasSubstr("gemv is not compared: only B has it"));
}

TEST_F(CommandGate, BenchmarksOfOneNameAreComparedOneByOne) {
  const std::string a = benchmarks({{"gemv", 0.01}, {"gemv", 0.1}, {"gemv", 5}});
  const Outcome outcome =
      compare(a, benchmarks({{"gemv", 0.01}, {"gemv", 0.1}, {"gemv", 10}}), "--json");
  EXPECT_EQ(outcome.status, 1);
  const Json cells = outcome.json()["cells"];
  ASSERT_EQ(cells.size(), 3);
  EXPECT_EQ(cells[1]["verdict"], "same");
  EXPECT_EQ(cells[2]["cell"]["figure"], "gemv #3");
  EXPECT_EQ(cells[2]["verdict"], "slower");
  EXPECT_EQ(abba("import a.txt --json").json()["imports"][0]["figures"], 3);

  const Outcome inserted =
      compare(a, benchmarks({{"gemv", 0.01}, {"gemv", 0.1}, {"gemv", 1}, {"gemv", 10}}));
  EXPECT_EQ(inserted.status, 2);
  EXPECT_THAT(inserted.err, HasSubstr("A has 3 and B 4 of the name 'gemv'"));
}

RC_GTEST_PROP(Namesakes, KeepTheirOwnRepetitionsHoweverTheRowsAreShuffled, ()) {
  const auto names = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(
      rc::gen::element<std::string>("a", "b", "a #2")));
  std::vector<Json> rows;
  for (size_t family = 0; family < names.size(); ++family) {
    for (int repetition = 0; repetition < 2; ++repetition) {
      rows.push_back({{"name", names[family]},
                      {"family_index", family},
                      {"repetition_index", repetition},
                      {"real_time", family + 1},
                      {"time_unit", "s"}});
    }
  }
  std::ranges::shuffle(rows, std::mt19937(*rc::gen::arbitrary<uint32_t>()));
  const std::string output = Json({{"context", Json::object()}, {"benchmarks", rows}}).dump();
  std::set<std::string> distinct;
  std::map<std::string, double> last_of_name;
  for (const results::Figure& figure : results::google_benchmark_figures(output).figures) {
    distinct.insert(figure.name);
    const double seconds = figure.seconds.value_or(0);
    RC_ASSERT(figure.samples == std::vector(2, seconds));
    RC_ASSERT(figure.given_name() == names.at(static_cast<size_t>(seconds) - 1));
    RC_ASSERT(std::exchange(last_of_name[figure.given_name()], seconds) < seconds);
  }
  RC_ASSERT(distinct.size() == names.size());
}

TEST_F(CommandGate, OtherModelsAndSettingsAreNamedInTheReceipt) {
  const auto test = [](const char* model, const char* commit) {
    return Json({{"model_filename", model}, {"build_commit", commit}, {"n_gen", 8}, {"avg_ts", 50}})
        .dump();
  };
  const Outcome outcome = compare(test("big", "1"), test("small", "2"), "--markdown receipt.md");
  const char* note = R"(settings differ: model_filename (A "big", B "small"))";
  EXPECT_THAT(outcome.out, HasSubstr(note + std::string("\n")));
  EXPECT_THAT(read("receipt.md"), HasSubstr(note));
}

TEST_F(CommandGate, AProgramThatTimesItselfIsNotTimedFromOutsideUnasked) {
  const std::string table = "| Samples | GPU Time |\n| 1000x | 100 us |\n";
  const Outcome refused = compare(table, table);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("('100 us')"));
  EXPECT_THAT(refused.err, HasSubstr("--figure-from"));
  const Outcome asked = compare(table, table, "--figure-from wall-time --budget 1ms --json");
  EXPECT_EQ(asked.json()["cell"]["figure"], "wall-time");
}

TEST_F(CommandGate, LessWorkIsNotFaster) {
  // Its variant "short" takes less time for half the tokens.
  write("worker.sh", R"sh(while read -r line; do
    id=${line#*\"id\":}; id=${id%%,*}
    case $line in
      *'"op":"describe"'*) reply='"protocol": 1, "workload": "w", "environment": {"device": "d"}, "sites":
          [{"name": "s", "default": "'$1'", "variants": [{"name": "long"}, {"name": "short"}]}]' ;;
      *'"s":"short"'*) reply='"handle": 4' ;;
      *'"s":"long"'*) reply='"handle": 8' ;;
      *'"handle":4'*'"op":"run"'*) reply='"seconds": 0.006, "tokens": 4' ;;
      *'"op":"run"'*) reply='"seconds": 0.008, "tokens": 8' ;;
      *'"op":"release"'*) reply='"done": true' ;;
      *) reply='"error": "no", "kind": "unsupported"' ;;
    esac
    echo "{\"id\": $id," $reply "}"
  done)sh");
  expect_refusal("compare --worker-a 'sh -f worker.sh long' --worker-b 'sh -f worker.sh short'",
                 "could not measure B: a run did other work than the first: 4 tokens, not 8", 3);
  const Json tuned = abba("tune --worker 'sh -f worker.sh long' --bits ignore --json").json();
  EXPECT_EQ(tuned["plan"]["s"], "long");
  EXPECT_THAT(trial(tuned, "s", "short")["reason"], HasSubstr("4 tokens, not 8"));
}

TEST(ReportedTimes, AreToldFromOtherNumbers) {
  for (const char* text :
       {"gemv: 1.5ms", "took 3 s", "done in 0.12s", "12 µs a call", "41.5 tok/s", "3e2 GFLOPS",
        "| n | latency (ms) |", "time[us]", R"({"mean_ms": 1.5})", "elapsed=12\n"}) {
    EXPECT_NE(tuner::reported_time_in(text), "") << text;
  }
  for (const char* text : {"", "checksum 9f3a12ms", "the 1990s", "3 file(s), 5 msgs", "items=12",
                           "time: 12:30:01", "wrote 4 samples", "src/a/s.cpp"}) {
    EXPECT_EQ(tuner::reported_time_in(text), "") << text;
  }
}

TEST_F(CommandGate, AUnitThatSwitchesIsConvertedOrRefused) {
  for (const char* pattern : {R"((\S+))", R"((\S+ \S+))"}) {
    const Outcome outcome =
        compare("gemv: 950.0 us\n", "gemv: 1.150 ms\n",
                fmt::format("--figure-from 'regex:gemv: {}' --better lower --json", pattern));
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    EXPECT_NEAR(outcome.json()["speedup"]["estimate"], 950.0 / 1150, 1e-9);
  }
  const std::string rate = R"(--figure-from 'regex:([\d.]+)' --better higher)";
  EXPECT_EQ(compare("1.1 GB/s", "900 MB/s", rate).status, 1);
  const Outcome inverted = compare("1.2it/s", "1.5s/it", rate);
  EXPECT_EQ(inverted.status, 3);
  EXPECT_THAT(inverted.err, HasSubstr("it is in s/it, but was first printed in it/s"));
  EXPECT_THAT(compare("1.15", "950", rate).out, HasSubstr("differ 826-fold"));
}

TEST_F(CommandGate, ATuneConvertsEachVariantsUnit) {
  write("space.json", R"json({"parameters": {"time": ["950 us", "1.15 ms", "0.0009 s"]},
      "command": "echo {time}", "figure_from": "regex:^(.+)$", "better": "lower"})json");
  const Json report = abba("tune --space space.json --bits ignore --json").json();
  EXPECT_THAT(report["plan"]["command"], HasSubstr("0.0009"));
  EXPECT_NEAR(report["speedup"]["estimate"], 950.0 / 900, 1e-9);
}

}  // namespace
}  // namespace abba::simulation
