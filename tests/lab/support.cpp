#include "tests/lab/support.hpp"

#include <fmt/format.h>

#include <csignal>
#include <fstream>

namespace abba::simulation {

std::string test_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

Json Lab::tune(tuner::TuneRequest request) {
  request.worker = world.source();
  tuner::Host host = world.host();
  return json_of(tuner::tune(host, database, request));
}

int64_t Lab::count(const std::string& table_and_condition) {
  return database.query("SELECT count(*) AS n FROM " + table_and_condition)[0]["n"];
}

Engine small_engine() {
  return {.sites = {{"gemv",
                     {{"full", 8 * kMs},
                      {"chunked", 9 * kMs},
                      {"pipelined", 7 * kMs},
                      {"tensor", 5 * kMs, "mma"}}},
                    {"norm", {{"tree-1024", 2 * kMs, "1024"}, {"tree-256", 1.8 * kMs, "256"}}}},
          .plans = {{"plain", {{"gemv", "chunked"}}}},
          .questions = {{"256 against 1,024 threads", "norm", "tree-1024", "tree-256"}}};
}

Json trial(const Json& report, const std::string& site, const std::string& variant) {
  for (const Json& row : report["trials"]) {
    if (row["site"] == site && row["variant"] == variant) return row;
  }
  return Json::object();
}

Abba::Abba(const std::filesystem::path& folder, const std::string& shell_arguments,
           const std::string& shell_prefix)
    : process_({"/bin/sh", "-c",
                fmt::format("cd \"$1\"; echo $$; {} exec \"$2\" {}", shell_prefix, shell_arguments),
                "sh", folder, test_program("../../bin/abba")},
               [this](const std::string& line) { outcome_.err += line + '\n'; }),
      pid_(std::stoi(process_.read_line(base::steady_seconds() + 60).value_or(""))) {}

void Abba::signal(int number) const {
  if (!process_.exit_status()) kill(pid_, number);
}

bool Abba::wait_until(const std::function<bool()>& done) {
  while (!done()) {
    const auto line = process_.read_line(base::steady_seconds() + 0.001);
    if (line) outcome_.out += *line + '\n';
    if (!line && process_.exit_status()) return done();
  }
  return true;
}

bool Abba::wait_for_error_text(const std::string& text) {
  return wait_until([&] { return outcome_.err.find(text) != std::string::npos; });
}

Outcome Abba::finish() {
  while (const auto line = process_.read_line(base::steady_seconds() + 500))
    outcome_.out += *line + '\n';
  outcome_.status = process_.exit_status().value_or(-1);
  return outcome_;
}

void CommandTest::expect_refusal(const std::string& shell_arguments, const std::string& cause,
                                 int status) {
  SCOPED_TRACE(shell_arguments);
  const Outcome outcome = abba(shell_arguments);
  EXPECT_EQ(outcome.status, status);
  EXPECT_THAT(outcome.err, HasSubstr(cause));
  EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1) << outcome.err;
  EXPECT_EQ(outcome.out, "");
}

std::string CommandTest::worker(const Engine& engine, const std::string& name) {
  write(name, Json(engine).dump());
  return fmt::format("'\"{}\" {}'", test_program("abba-simulator"), name);
}

void CommandTest::write(const std::string& name, const std::string& content) {
  std::ofstream(folder_ / name, std::ios::binary) << content;
}

std::string CommandTest::read(const std::string& name) {
  std::ifstream file(folder_ / name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Json CommandTest::query(const std::string& sql) {
  return results::Database(folder_ / "abba.db", results::Database::Access::kRead).query(sql);
}

}  // namespace abba::simulation
