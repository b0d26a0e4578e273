find_package(Eigen3 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_library(MUPARSER_LIBRARY muparser REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)

abba_library(abba_tuner SOURCES search/gaussian_process.cpp
  PUBLIC abba_sdk abba_results
  PRIVATE Eigen3::Eigen fmt::fmt ${MUPARSER_LIBRARY} ${RE2_LIBRARY} ${XXHASH_LIBRARY})
set_source_files_properties(search/gaussian_process.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>")
abba_unit(abba_tuner measuring
  ../base/child_process.cpp jobs/compare.cpp measure/comparison.cpp workers/host.cpp workers/injected_worker.cpp jobs/job.cpp workers/kernel_log.cpp
  measure/longer_decode.cpp space/plans.cpp workers/process_worker.cpp jobs/profile.cpp measure/plan_profile.cpp workers/replay_worker.cpp
  workers/restartable_worker.cpp jobs/single_jobs.cpp measure/statistics.cpp)
abba_unit(abba_tuner searching
  search/bundles.cpp search/site_races.cpp search/fallbacks.cpp search/final_comparisons.cpp measure/bit_check.cpp search/scoreboard.cpp search/search.cpp
  search/strategy.cpp search/guided_strategy.cpp search/parameter_space.cpp jobs/table_check.cpp jobs/tune.cpp)
abba_unit(abba_tuner daily_jobs
  git/build.cpp git/checkout.cpp jobs/compare_one_cell.cpp git/git.cpp
  git/project.cpp jobs/site_changes.cpp git/worktree_cache.cpp jobs/nightly/devices.cpp
  jobs/nightly/local.cpp jobs/nightly/night.cpp jobs/nightly/night_file.cpp jobs/nightly/planner.cpp
  jobs/nightly/program.cpp jobs/nightly/shared_database.cpp jobs/nightly/slurm.cpp jobs/nightly/slurm_task.cpp
  jobs/nightly/task.cpp)
abba_unit(abba_tuner other_engines
  workers/command_builds.cpp workers/command_worker.cpp space/constraint.cpp workers/command_execution.cpp
  workers/command_reading.cpp space/space.cpp space/template.cpp jobs/doctor/doctor.cpp jobs/doctor/wire.cpp)
