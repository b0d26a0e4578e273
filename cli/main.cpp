#include <csignal>

#include "cli/options/command.hpp"
#include "cli/print/text.hpp"
#include "tuner/workers/errors.hpp"
#include "tuner/workers/host.hpp"

namespace abba::cli {
namespace {

std::vector<Command> all_commands() {
  return {tune_command(),    compare_command(), bisect_command(),   calibrate_command(),
          decode_command(),  verify_command(),  kernel_command(),   bench_command(),
          profile_command(), doctor_command(),  dispatch_command(), nightly_command(),
          merge_command(),   report_command(),  runs_command(),     show_command(),
          import_command(),  export_command()};
}

int status_of(std::optional<sdk::FailureKind> refusal) {
  return refusal && refusal != sdk::FailureKind::kFatal ? kBadInput : kCouldNotMeasure;
}

int fail(const std::exception& error, int status) {
  complain(error.what());
  return status;
}

}  // namespace
}  // namespace abba::cli

int main(int argc, char** argv) {
  using namespace abba;
  using namespace abba::cli;
  base::catch_interrupts();
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit is then an error like a full disk.
  try {
    return parse_and_run(all_commands(), argc, argv);
  } catch (const base::Interrupted& interrupted) {
    constexpr int kSignalled = 128;
    return fail(interrupted, kSignalled + interrupted.signal());
  } catch (const tuner::GateFailed& error) {
    return fail(error, kGateFailed);
  } catch (const tuner::Fault& fault) {
    return fail(fault, status_of(fault.refusal()));
  } catch (const sdk::Failure& failure) {
    return fail(failure, status_of(failure.kind()));
  } catch (const std::invalid_argument& error) {
    return fail(error, kBadInput);
  } catch (const std::exception& error) {
    return fail(error, kCouldNotMeasure);
  }
}
