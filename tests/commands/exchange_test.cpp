#include <fmt/format.h>
#include <rapidcheck/gtest.h>

#include "results/exchange/export.hpp"
#include "results/exchange/import.hpp"
#include "tests/lab/support.hpp"
#include "tests/search/recordings.hpp"
#include "tuner/workers/command_execution.hpp"

namespace abba::simulation {
namespace {

using recordings::Entry;
using testing::DoubleNear;

class Exchange : public CommandTest {
 protected:
  Json exported(const std::string& arguments = "") { return abba("export " + arguments).json(); }

  // In process, since a property needs many.
  std::string converted(const std::string& content, decltype(&results::write_json) as) {
    write("file.json", content);
    results::Database database(":memory:", results::Database::Access::kWrite);
    record_import(database, results::read_import(folder_ / "file.json"), Json::object());
    std::string text;
    as(results::exported_run(database, std::nullopt),
       [&](std::string_view piece) { text += piece; });
    return text;
  }
  Json imported(const std::string& content) {
    return Json::parse(converted(content, results::write_json));
  }
};

RC_GTEST_FIXTURE_PROP(Exchange, T4ExportImportsToTheSameFigures, ()) {
  std::vector<Entry> entries(*rc::gen::inRange(1, 6));
  const auto text = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a{\"\\, =")));
  for (int width = 0; Entry & entry : entries) {
    entry.parameters = {{"width", width++}, {"layout", *text}, {"alpha", 0.5}};
    entry.milliseconds.resize(*rc::gen::inRange(0, 4));
    for (double& sample : entry.milliseconds) sample = *rc::gen::inRange(1, 1 << 30) / 7e3;
  }
  const std::string file =
      (*rc::gen::element(false, true) ? as_cache(entries) : as_t4(entries)).dump();
  const Json figures = imported(file)["figures"];
  RC_ASSERT(figures.size() == entries.size());
  RC_ASSERT(imported(converted(file, results::write_t4))["figures"].dump() == figures.dump());
}

TEST_F(Exchange, LlamaBenchIsImportedOnceAndMarkedUnpaired) {
  const std::string import = "import '" ABBA_SOURCE "/tests/commands/fixtures/llama-bench.json'";
  EXPECT_THAT(abba(import).out, HasSubstr("is run 1: 2 unpaired figures"));
  EXPECT_THAT(abba(import).out, HasSubstr("is already run 1"));
  EXPECT_THAT(abba("show").out,
              AllOf(HasSubstr("pp64"), HasSubstr("2739.2"), HasSubstr("Unpaired")));
  expect_refusal("dispatch", "no complete tune");

  const Json figure = exported()["figures"][1];
  EXPECT_EQ(figure["name"], "tg16");
  EXPECT_EQ(figure["model"], "model.gguf");
  EXPECT_EQ(figure["paired"], false);
  EXPECT_EQ(figure["speedup"], nullptr);
  EXPECT_EQ(figure["parameters"]["n_threads"], 1);
  EXPECT_THAT(figure["seconds"].get<double>(), DoubleNear(16 / 982.323152, 1e-12));
  EXPECT_THAT(figure["samples"][0].get<double>(), DoubleNear(0.016408035, 1e-12));
}

TEST_F(Exchange, GoogleBenchmarkIsImportedWithItsRepetitions) {
  tuner::execute({.arguments = {test_program("matvec-benchmark-1"), "--benchmark_repetitions=3",
                                "--benchmark_out=" + (folder_ / "out.json").string()}});
  const Json run = imported(read("out.json"));
  EXPECT_EQ(run["format"], "google-benchmark");
  ASSERT_EQ(run["figures"].size(), 2);
  EXPECT_EQ(run["figures"][0]["samples"].size(), 3);
  const Json median = Json::parse(read("out.json"))["benchmarks"][4];
  ASSERT_EQ(median["aggregate_name"], "median");
  EXPECT_DOUBLE_EQ(run["figures"][0]["seconds"], median["real_time"].get<double>() * 1e-9);
}

TEST_F(Exchange, OneBadFileLeavesTheDatabaseAlone) {
  write("good.json", as_cache(std::vector<Entry>{{{{"width", 1}}, {2}}}).dump());
  write("bad.jsonl", "{\"n_gen\": 8, \"avg_ts\": 4}\n{\"n_gen\": 9, \"avg_ts\": 4,5}");
  write("other.json", "{}");
  expect_refusal("import good.json bad.jsonl", "bad.jsonl: the JSON is invalid at line 2");
  expect_refusal("import good.json other.json", "other.json: not the JSON");
  expect_refusal("import good.json gone.json", "gone.json: No such file");
  expect_refusal("import", "name a file");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "abba.db"));
}

TEST_F(Exchange, OutputThatBreaksOffIsImportedAsFarAsItIsWhole) {
  write("cut.jsonl", "{\"n_gen\": 8, \"avg_ts\": 4}\n{\"n_gen\": 9, \"avg_ts\": 4");
  const Outcome outcome = abba("import cut.jsonl --json");
  EXPECT_EQ(outcome.json()["imports"][0]["figures"], 1);
  EXPECT_EQ(outcome.json()["imports"][0]["interrupted"], true);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("line 2"), HasSubstr("breaks off")));
}

TEST_F(Exchange, AnotherObjectiveIsShownAndNotReplayed) {
  write("cache.json", R"({"tune_params_keys": ["tile"], "objective": "score", "cache": {
      "1": {"tile": 1, "score": 0.4}, "2": {"tile": 2, "score": "InvalidConfig"}}})");
  ASSERT_EQ(abba("import cache.json").status, 0);
  EXPECT_THAT(abba("show").out,
              AllOf(HasSubstr("score"), HasSubstr("0.4"), HasSubstr("InvalidConfig")));
  EXPECT_EQ(exported("--format t4")["results"][0]["objectives"][0], "score");
  expect_refusal("tune --replay cache.json",
                 "a replay needs times, and it has none, as its objective is 'score'");
}

TEST_F(Exchange, StoredResultsAreNotCompared) {
  write("a.json", "{}");
  expect_refusal("compare a.json a.json", "is a file, not a git ref");
}

TEST_F(Exchange, CsvKeepsTextAsText) {
  write("cache.json",
        as_cache(std::vector<Entry>{{{{"a", "=1+\"2\",\n"}, {"b", -3}}, {2}}}).dump());
  ASSERT_EQ(abba("import cache.json").status, 0);
  ASSERT_EQ(abba("export --output out.csv").status, 0);
  EXPECT_EQ(read("out.csv"),
            "run,paired,model,device,name,seconds,status,failure,against,bit_exact,speedup,low,"
            "high,samples,\"parameter.a\",\"parameter.b\"\r\n"
            "1,false,\"stencil\",\"Test GPU\",\"'=1+\"\"2\"\",\n,-3\",0.002,,,,,,,,1,"
            "\"'=1+\"\"2\"\",\n\",-3\r\n");
  expect_refusal("export --output abba.db", "database");
  expect_refusal("export 9", "has no run 9");
}

TEST_F(Exchange, ATuneExportsEachVariantWithItsOwnSamples) {
  ASSERT_EQ(abba("tune --worker " + worker(small_engine())).status, 0);
  std::map<std::string, Json> figures;
  const Json run = exported();
  for (const Json& figure : run["figures"]) figures[figure["name"]] = figure;
  for (const auto& [name, milliseconds] :
       {std::pair("full", 10), {"chunked", 11}, {"pipelined", 9}}) {
    EXPECT_EQ(figures[name]["paired"], true);
    EXPECT_THAT(figures[name]["seconds"].get<double>(), DoubleNear(milliseconds * kMs, 0.3 * kMs));
  }
  EXPECT_EQ(figures["pipelined"]["status"], "chosen");
  EXPECT_THAT(figures["tensor"]["failure"], HasSubstr("changes-bits"));

  ASSERT_EQ(abba("export --format t4 --output t4.json").status, 0);
  EXPECT_EQ(imported(read("t4.json"))["figures"].size(), figures.size());
}

TEST_F(Exchange, AFigureThatIsNoTimeGoesThroughT4) {
  write("space.json", R"json({"parameters": {"n": [3, 0]}, "command": "echo {n}",
                              "figure_from": "regex:(\\d)", "better": "higher"})json");
  ASSERT_EQ(abba("tune --space space.json --bits ignore").status, 0);
  const Json t4 = exported("--format t4");
  for (const Json& row : t4["results"]) EXPECT_EQ(row["objectives"][0], "figure");
  const Json figures = imported(t4.dump())["figures"];
  ASSERT_EQ(figures.size(), 2);
  EXPECT_EQ(figures[0]["failure"], nullptr);
  EXPECT_EQ(figures[0]["seconds"], nullptr);
  EXPECT_EQ(figures[0]["metrics"]["figure"], 3);
  EXPECT_NE(figures[1]["failure"], nullptr);
}

TEST_F(Exchange, T4LeavesOutWhatWasNeverMeasured) {
  write("cache.json", as_cache(std::vector<Entry>{{{{"a", 1}}, {2}}, {{{"a", 2}}, {3}}}).dump());
  ASSERT_EQ(abba("import cache.json").status, 0);
  query("UPDATE unpaired_figures SET seconds = NULL, metrics = '{}' WHERE id = 1");
  const Json rows = exported("--format t4")["results"];
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0]["configuration"]["a"], 2);
}

TEST_F(Exchange, LlamaBenchsRateIsExported) {
  const std::string prints = R"('echo {\"n_gen\": 8, \"avg_ts\": 32}')";
  ASSERT_EQ(abba(fmt::format("compare --command-a {0} --command-b {0}", prints)).status, 0);
  const Json side = exported()["figures"][1];
  EXPECT_EQ(side["metrics"]["tokens_per_second"], 32);
  EXPECT_EQ(side["figure"], Json({{"value", 32}, {"unit", "tokens/s"}, {"better", "higher"}}));
  EXPECT_EQ(side["parameters"]["context"], nullptr);
  EXPECT_THAT(abba("export --format csv").out, HasSubstr(R"(,32.0,"tokens/s","higher")"));

  const Json report = abba("show --json").json();
  EXPECT_EQ(report["command_takes"], "neither");
  EXPECT_EQ(report["cells"][0]["figure_b"], side["figure"]);
}

TEST_F(Exchange, AComparisonExportsBothSides) {
  ASSERT_EQ(abba("compare --plan-a plain --worker " + worker(small_engine())).status, 0);
  const Json figures = exported()["figures"];
  ASSERT_EQ(figures.size(), 2);
  EXPECT_EQ(figures[0]["name"], "plain");
  EXPECT_EQ(figures[0]["speedup"], nullptr);
  EXPECT_EQ(figures[1]["status"], "faster");
  EXPECT_GT(figures[0]["seconds"], figures[1]["seconds"]);
}

TEST_F(Exchange, ALargeImportIsExportedInLittleMemory) {
  std::vector<Entry> entries(4000, {{}, {1, 2}});
  for (int number = 0; Entry & entry : entries) {
    for (int i = 0; i < 40; ++i) entry.parameters[fmt::format("p{}", i)] = i == 0 ? number++ : 0;
  }
  write("cache.json", as_cache(entries).dump());
  ASSERT_EQ(abba("import cache.json").status, 0);
  for (const std::string format : {"json", "t4", "csv"}) {
    // The figures alone would take twice this.
    const Outcome outcome =
        Abba(folder_, "export --json --output out --format " + format, "ulimit -d 8000;").finish();
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.json()["figures"], entries.size());
  }
}

}  // namespace
}  // namespace abba::simulation
