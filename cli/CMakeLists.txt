find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

abba_program(abba SOURCES main.cpp PRIVATE abba_dashboards abba_tuner CLI11::CLI11 fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS ABBA_VERSION="${PROJECT_VERSION}")
abba_unit(abba commands
  commands/bench.cpp commands/calibrate.cpp options/command.cpp options/command_sides.cpp commands/compare.cpp options/matrix.cpp
  commands/decode.cpp commands/dispatch.cpp commands/dispatch_check.cpp commands/doctor.cpp commands/export.cpp commands/import.cpp commands/merge.cpp commands/nightly.cpp
  commands/profile.cpp commands/report.cpp commands/runs.cpp options/shared_options.cpp commands/show.cpp commands/tune.cpp commands/verify.cpp)
abba_unit(abba printing
  print/comparison.cpp print/receipt.cpp options/output_file.cpp print/night.cpp print/profile.cpp
  print/run.cpp print/tune.cpp print/text.cpp)
