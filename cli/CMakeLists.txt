find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

abba_program(abba SOURCES options/parser.cpp
  PRIVATE abba_dashboards abba_tuner CLI11::CLI11 fmt::fmt)
set_source_files_properties(options/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS ABBA_VERSION="${PROJECT_VERSION}")
abba_unit(abba commands
  main.cpp commands/bench.cpp commands/bisect.cpp commands/calibrate.cpp commands/compare.cpp
  commands/decode.cpp
  commands/dispatch.cpp commands/dispatch_check.cpp commands/doctor.cpp commands/export.cpp
  commands/import.cpp commands/kernel.cpp
  commands/merge.cpp commands/nightly.cpp commands/profile.cpp
  commands/report.cpp commands/runs.cpp commands/show.cpp commands/tune.cpp commands/verify.cpp
  options/command.cpp options/command_sides.cpp options/matrix.cpp options/objective.cpp
  options/output_file.cpp options/ref_options.cpp options/shared_options.cpp)
abba_unit(abba printing
  print/bisection.cpp print/comparison.cpp print/night.cpp print/profile.cpp print/receipt.cpp
  print/layout.cpp print/progress.cpp print/run.cpp print/tables.cpp print/text.cpp print/tune.cpp
  print/tune_details.cpp)
