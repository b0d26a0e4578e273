// Typed files, spaces and commands' output, without a database.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tuner/space/space.hpp"
#include "tuner/workers/command_execution.hpp"
#include "tuner/workers/shared_runs.hpp"

namespace abba::tuner {
namespace {

using results::Json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using Words = std::vector<std::string>;

Space space_of(const std::string& text) { return parse_space(base::parse_config(text, "s.json")); }

Words variants_of(const std::string& text) {
  const Space space = space_of(text);
  Words names;
  for (const Combination& one : space.combinations) names.push_back(space.name_of(one));
  return names;
}

std::string refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "no refusal";
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

constexpr const char* kSpace = R"(// Tiles.
{
  "parameters": {"tile": [8, 16], /* as typed */ "scale": [0.10], "mode": ["a b", "c"]},
  "constraints": ["mode == 'c' || tile % 16 == 0"],
  "command": "run {tile} {mode}"
}
)";

TEST(ConfigFiles, ReadAlikeHoweverTheyWereSaved) {
  const std::string plain = kSpace;
  for (const std::string& text : {plain, "\xEF\xBB\xBF" + plain, replaced(plain, "\n", "\r\n"),
                                  replaced(plain, "\n", "\r"), replaced(plain, "  ", "\t")}) {
    EXPECT_THAT(variants_of(text),
                ElementsAre("mode=c,scale=0.10,tile=8", "mode=a b,scale=0.10,tile=16",
                            "mode=c,scale=0.10,tile=16"));
    EXPECT_THAT(refusal_of([&] { space_of(replaced(text, "\"command\"", "\"comand\"")); }),
                HasSubstr("s.json, line 5: comand is not a known key; the nearest is 'command'"));
  }
}

TEST(ConfigFiles, MistakesNameTheirLineAndCause) {
  const auto mistake = [](std::string_view from, std::string_view to) {
    return refusal_of([&] { space_of(replaced(kSpace, from, to)); });
  };
  EXPECT_THAT(mistake("16]", "16,]"), AllOf(HasSubstr("line 3"), HasSubstr("takes no comma")));
  EXPECT_THAT(mistake("// Tiles", "# Tiles"), AllOf(HasSubstr("line 1"), HasSubstr("with //")));
  EXPECT_THAT(mistake("\"command\"", "“command”"), HasSubstr("quotes must be plain"));
  EXPECT_THAT(mistake("// Tiles", "```json"), HasSubstr("remove the code fence"));
  EXPECT_THAT(mistake("run", R"(grep \d)"), HasSubstr(R"(a backslash is written \\)"));
  EXPECT_THAT(mistake("run ", "run\u00a0"), HasSubstr("line 5: command has a no-break space"));
  EXPECT_THAT(mistake("0.10", "True"), HasSubstr("in lower case"));
  EXPECT_THAT(mistake("\"scale\"", "\"tile\""), HasSubstr("line 3: the key 'tile' is given twice"));
  EXPECT_THAT(mistake("\n", std::string("\n\0", 2)), HasSubstr("save it as UTF-8"));
  EXPECT_THAT(mistake("[0.10]", std::string(100, '[')), HasSubstr("deeper than 64"));
  EXPECT_THAT(mistake("Tiles", std::string(1 << 20, 'x')), HasSubstr("larger than 1 MiB"));

  EXPECT_THAT(mistake("{tile}", "{tiles}"), HasSubstr("the nearest is {tile}"));
  EXPECT_THAT(mistake("{tile}", ""), HasSubstr("parameters.tile is passed nowhere"));
  EXPECT_THAT(mistake("[8, 16]", "[8, 8]"), HasSubstr("tile[1] repeats"));
  EXPECT_THAT(mistake("[8, 16]", "[]"), HasSubstr("takes a list of 1 to"));
  EXPECT_THAT(
      mistake("tile %", "Tyle %"),
      HasSubstr("line 4: constraints[0] has 'Tyle', which is no parameter; the nearest is"));
  EXPECT_THAT(mistake("mode ==", "mode ="), HasSubstr("equality is '=='"));
  EXPECT_THAT(mistake("'c'", "'d'"), HasSubstr("'d', which is no parameter's value"));
  EXPECT_THAT(mistake("% 16 == 0", "in (8, 16)"), HasSubstr("the operators are"));
  EXPECT_THAT(mistake("%", "^"), HasSubstr("a power is '**'"));
  EXPECT_THAT(mistake("'c'", "'c"), HasSubstr("a quote that is not closed"));
  EXPECT_THAT(mistake("tile % 16 == 0", "4 < tile < 9"), HasSubstr("chains comparisons"));
  EXPECT_THAT(mistake("|| tile % 16 == 0", "&& tile > 99"), HasSubstr("leave no combination"));

  const auto with = [&](const std::string& more) {
    return mistake("\"command\"", more + ", \"command\"");
  };
  EXPECT_THAT(with(R"("default": {"tile": 8, "mode": "a b"})"),
              HasSubstr("breaks the constraints"));
  EXPECT_THAT(with(R"("default": {"tile": 9})"), HasSubstr("not among that parameter's values"));
  EXPECT_THAT(with(R"("figure_from": "llamabench")"), HasSubstr("the nearest is 'llama-bench'"));
  EXPECT_THAT(with(R"("figure_from": "json:/x")"), HasSubstr("whether higher or lower"));
  EXPECT_THAT(with(R"("figure_from": "regex:x", "better": "lower")"), HasSubstr("one (group)"));
  EXPECT_THAT(with(R"("bits_from": "regex:[")"), HasSubstr("bad regular expression"));
  EXPECT_THAT(with(R"("build": "make")"), HasSubstr("in the folder {build}"));
  EXPECT_THAT(with(R"("build": "make -C {build}")"), HasSubstr("sources is missing"));
}

// The values of `x` that meet a constraint.
std::string meeting(const Json& values, const std::string& constraint) {
  const Json file = {
      {"parameters", {{"x", values}}}, {"constraints", constraint}, {"command", "run {x}"}};
  std::string kept;
  for (const std::string& name : variants_of(file.dump())) kept += '<' + name.substr(2) + '>';
  return kept;
}

TEST(Spaces, TakeConstraintsInPythonsWordsOrInCs) {
  const Json x = {0, 1, 2, 3, 4};
  EXPECT_EQ(meeting(x, "x == 0 or x > 1 and x < 4"), "<0><2><3>");
  EXPECT_EQ(meeting(x, "x==0||x>1&&x<4"), "<0><2><3>");
  EXPECT_EQ(meeting(x, "not x == 1 and not(x > 2 or not x)"), "<2>");
  EXPECT_EQ(meeting(x, "not not x - 1 > 2"), "<4>");
  EXPECT_EQ(meeting(x, "!x || !(x != 3)"), "<0><3>");
  EXPECT_EQ(meeting(x, "1 + x//2 == 2"), "<2><3>");
  EXPECT_EQ(meeting({-7, -6, 5, 7}, "x % 3 == 2 and x % -3 == -1"), "<-7><5>");
  EXPECT_EQ(meeting({-7, -6, 0, 7}, "x // 3 * 3 + x % 3 == x and x // -3 * -3 + x % -3 == x"),
            "<-7><-6><0><7>");
  EXPECT_EQ(meeting(x, "-x % 3 == 2 and -x // 3 == -2"), "<4>");
  EXPECT_EQ(meeting(x, "x // 0.1 == 9"), "<1>");
  EXPECT_EQ(meeting(x, "x / 2 == 1.5"), "<3>");
  EXPECT_EQ(meeting(x, "2 * x**2 == max(8, 1e-1)"), "<2>");
  EXPECT_EQ(meeting({true, false}, "x == False"), "<false>");
}

TEST(Spaces, ConstrainTextsByWhatTheySpell) {
  EXPECT_EQ(meeting({"8", "16", "-32"}, "x % 16 == 0"), "<16><-32>");
  EXPECT_EQ(meeting({"8", "16", "-32"}, "x == '8' or x == '-32'"), "<8><-32>");
  EXPECT_EQ(meeting({"1.1", "1.10", "or"}, "x != '1.10' and x != 'or'"), "<1.1>");
  EXPECT_EQ(meeting(Json::array({"", "--fast"}), "x"), "<--fast>");
}

TEST(Spaces, RefuseTooManyCombinationsButNotThoseThatConstraintsCutOff) {
  Json file = {{"command", "run"}};
  for (const char letter : std::string("abcdefghijkl")) {
    const std::string name(1, letter);
    file["parameters"][name] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    file["environment"][name] = '{' + name + '}';
    file["constraints"].push_back(name + " == a");
  }
  EXPECT_EQ(variants_of(file.dump()).size(), 10);
  file.erase("constraints");
  EXPECT_THAT(refusal_of([&] { space_of(file.dump()); }), HasSubstr("more than 200000"));
}

RC_GTEST_PROP(Spaces, HoldTheCombinationsThatMeetTheirConstraints, ()) {
  const auto values = rc::gen::nonEmpty(rc::gen::container<std::set<int>>(rc::gen::inRange(1, 20)));
  const std::set<int> as = *values, bs = *values;
  const int limit = *rc::gen::inRange(1, 200);
  Words wanted;
  for (const int a : as) {
    for (const int b : bs) {
      if (a * b <= limit && (a % b == 0 || b > 9)) wanted.push_back(fmt::format("a={},b={}", a, b));
    }
  }
  RC_PRE(!wanted.empty());
  const Json file = {{"parameters", {{"a", as}, {"b", bs}}},
                     {"constraints", {fmt::format("a * b <= {}", limit), "a % b == 0 || b > 9"}},
                     {"command", "run {a} {b}"}};
  RC_ASSERT(variants_of(file.dump()) == wanted);
}

RC_GTEST_PROP(Spaces, PassValuesAsDataInAnyQuotes, ()) {
  const auto value = *rc::gen::nonEmpty(
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("x '\"`$();|&*\\\n{v}#~"))));
  const char* text = R"sh(printf '<%s>' {v} "a {v}" 'a {v}' {e} {{v}} "'$(printf %s. '{v}')")sh";
  const CommandLine line{{Template::parse(text)}, true};
  RC_ASSERT(execute({.arguments = line.fill({{"v", value}, {"e", ""}})}).output ==
            fmt::format("<{0}><a {0}><a {0}><{{v}}><'{0}.>", value));
}

std::vector<std::pair<std::string, double>> figures_in(const std::string& source,
                                                       const CommandOutput& output) {
  std::vector<std::pair<std::string, double>> found;
  for (const results::Figure& figure : read_figures(parse_figure_source(source), output).figures) {
    found.emplace_back(figure.name, figure.seconds.value_or(-1));
  }
  return found;
}

TEST(Figures, ComeFromAPointerWhateverIsLoggedAroundTheJson) {
  const CommandOutput output{
      "[INFO] {loading\n{\"t\": {\"x\": 1}}\nresult: {\n  \"t\": {\"x\": 2.5, "
      "\"y\": NaN, \"note\": \"}\"}\n}\n{\"done\": 1}\n"};
  EXPECT_THAT(figures_in("json:/t/x", output), ElementsAre(Pair("figure", 2.5)));
  EXPECT_THAT(figures_in("json:/t", output), ElementsAre(Pair("x", 2.5), Pair("y", -1)));
  EXPECT_THAT(refusal_of([&] { figures_in("json:/u", output); }), HasSubstr("has no '/u'"));
}

TEST(Figures, OfAWarmUpNeverStandInForAnUnreadableResult) {
  const std::string warm_up = "{\"ms\": 9}\n";
  EXPECT_THAT(figures_in("json:/ms", {warm_up + "{\"ms\": -nan}"}),
              ElementsAre(Pair("figure", -1)));
  for (const char* last : {"{\"ms\": 1,5}", "{\"ms\": 1"}) {
    EXPECT_THAT(refusal_of([&] { figures_in("json:/ms", {warm_up + last}); }), HasSubstr("line 2"));
  }
}

TEST(Figures, OfGoogleBenchmarkComeFromItsFileUnlessSeveralProgramsRan) {
  const auto report = [](const char* name) {
    return fmt::format(
               R"({{"context": {{}}, "benchmarks": [{{"name": "{}", "real_time": 1, "time_unit": "s"}}]}})",
               name) +
           '\n';
  };
  const CommandOutput table{.output = "Benchmark Time CPU   Iterations\n",
                            .results_file = report("a")};
  EXPECT_EQ(recognize(table), Source::Kind::kGoogleBenchmark);
  EXPECT_THAT(figures_in("google-benchmark", table), ElementsAre(Pair("a", 1)));
  EXPECT_THAT(figures_in("google-benchmark",
                         {.output = report("a") + report("b"), .results_file = report("b")}),
              ElementsAre(Pair("a", 1), Pair("b", 1)));
}

TEST(Figures, ComeFromAPatternOnEitherStream) {
  const CommandOutput output{"prefill: 12.5 t/s\ndecode: 3e2 t/s\n", "took 1,5 s\n"};
  EXPECT_THAT(figures_in(R"(regex:^(\w+): (\S+) t/s)", output),
              ElementsAre(Pair("prefill", 12.5), Pair("decode", 300)));
  EXPECT_THAT(figures_in(R"(regex:(\S+) t/s)", output),
              ElementsAre(Pair("figure", 12.5), Pair("figure #2", 300)));
  EXPECT_THAT(figures_in(R"(regex:took (\S+))", output), ElementsAre(Pair("figure", -1)));
}

TEST(Figures, OfLlamaBenchAreToldApartByTheirSettings) {
  const auto row = [](int threads, int depth) {
    return Json{{"n_gen", 8}, {"n_depth", depth}, {"n_threads", threads}, {"avg_ts", 4 * threads}}
               .dump() +
           '\n';
  };
  EXPECT_THAT(
      figures_in("llama-bench", {row(1, 0) + row(2, 0) + row(1, 64)}),
      ElementsAre(Pair("tg8 n_threads=1", 2), Pair("tg8 n_threads=2", 1), Pair("tg8 @ d64", 2)));
}

TEST(Figures, OfGoogleBenchmarkAreMediansOfTheRepetitions) {
  const CommandOutput output{R"({"context": {}, "benchmarks": [
      {"name": "a", "run_name": "a", "real_time": 1, "time_unit": "s"},
      {"name": "a", "run_name": "a", "real_time": 9, "time_unit": "s"},
      {"name": "a", "run_name": "a", "real_time": 2, "time_unit": "s"},
      {"name": "a_mean", "run_name": "a", "aggregate_name": "mean", "real_time": 4, "time_unit": "s"},
      {"name": "a_cv", "run_name": "a", "aggregate_name": "cv", "real_time": NaN, "time_unit": "s"},
      {"name": "b", "real_time": 500, "time_unit": "ms"},
      {"name": "c", "error_message": "no GPU", "real_time": 1, "time_unit": "ns"}]})"};
  EXPECT_EQ(recognize(output), Source::Kind::kGoogleBenchmark);
  EXPECT_THAT(figures_in("google-benchmark", output),
              ElementsAre(Pair("a", 2), Pair("b", 0.5), Pair("c", -1)));
}

TEST(SharedRuns, HandBackOnlyValuesThatArePairs) {
  using results::Side;
  SharedRuns runs;
  for (const char* figure : {"paired", "lopsided"}) {
    runs.expect(figure);
    runs.keep(Side::kA, figure, {1});
    runs.keep(Side::kB, figure, {2});
  }
  runs.keep(Side::kA, "lopsided", {3});
  const auto take = [&](Side side, const char* figure) {
    return runs.take(side, figure).value_or(sdk::Timing{-1}).seconds;
  };
  EXPECT_EQ(take(Side::kB, "paired"), 2);
  EXPECT_EQ(take(Side::kA, "paired"), 1);
  runs.keep(Side::kA, "paired", {4});  // Its own run must not count twice.
  EXPECT_EQ(take(Side::kA, "paired"), -1);
  EXPECT_EQ(take(Side::kA, "lopsided"), -1);
  EXPECT_EQ(take(Side::kB, "lopsided"), -1);
}

}  // namespace
}  // namespace abba::tuner
