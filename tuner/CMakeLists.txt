find_package(Eigen3 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_library(MUPARSER_LIBRARY muparser REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)

abba_library(abba_tuner SOURCES strategy/gaussian_process.cpp
  PUBLIC abba_sdk abba_results
  PRIVATE Eigen3::Eigen fmt::fmt ${MUPARSER_LIBRARY} ${RE2_LIBRARY} ${XXHASH_LIBRARY})
set_source_files_properties(strategy/gaussian_process.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>")
abba_unit(abba_tuner measuring
  child_process.cpp compare.cpp comparison.cpp host.cpp injected_worker.cpp job.cpp kernel_log.cpp
  longer_decode.cpp plans.cpp process_worker.cpp profile_job.cpp profiling.cpp replay_worker.cpp
  rig.cpp single_jobs.cpp statistics.cpp)
abba_unit(abba_tuner searching
  bundles.cpp contest.cpp fallbacks.cpp finals.cpp referee.cpp scoreboard.cpp search.cpp
  strategy.cpp strategy/guided.cpp strategy/parameter_space.cpp table_check.cpp tune.cpp)
abba_unit(abba_tuner daily_jobs
  branches/build.cpp branches/checkout.cpp branches/compared_cell.cpp branches/git.cpp
  branches/project.cpp branches/site_changes.cpp branches/worktree_cache.cpp nightly/devices.cpp
  nightly/local.cpp nightly/night.cpp nightly/night_file.cpp nightly/planner.cpp
  nightly/program.cpp nightly/shared_database.cpp nightly/slurm.cpp nightly/slurm_task.cpp
  nightly/task.cpp)
abba_unit(abba_tuner other_engines
  commands/builds.cpp commands/command_worker.cpp commands/constraint.cpp commands/execution.cpp
  commands/reading.cpp commands/space.cpp commands/template.cpp doctor/doctor.cpp doctor/wire.cpp)
