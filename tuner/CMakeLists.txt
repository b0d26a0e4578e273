find_package(Eigen3 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_library(MUPARSER_LIBRARY muparser REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)

# The built-in worker reads the constraints of users' kernels with it.
abba_library(abba_constraints SOURCES space/constraint.cpp
  PUBLIC abba_base PRIVATE fmt::fmt ${MUPARSER_LIBRARY})

abba_library(abba_tuner SOURCES search/gaussian_process.cpp
  PUBLIC abba_sdk abba_results
  PRIVATE abba_constraints Eigen3::Eigen fmt::fmt ${RE2_LIBRARY} ${XXHASH_LIBRARY})
set_source_files_properties(search/gaussian_process.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>")

# Each folder includes only those that are listed before it.
abba_unit(abba_tuner workers
  space/output_source.cpp space/plans.cpp space/space.cpp space/template.cpp
  space/tolerance.cpp workers/command_builds.cpp workers/command_execution.cpp
  workers/command_program.cpp workers/command_reading.cpp
  workers/command_worker.cpp workers/host.cpp workers/injected_worker.cpp workers/kernel_log.cpp
  workers/process_worker.cpp workers/replay_worker.cpp workers/restartable_worker.cpp
  workers/shared_cores.cpp workers/units.cpp
  git/build_refs.cpp git/checkout.cpp git/commit_line.cpp git/git.cpp git/project.cpp
  git/content_settings.cpp git/worktree_cache.cpp)
abba_unit(abba_tuner search
  measure/comparison.cpp measure/longer_decode.cpp measure/plan_checker.cpp measure/plan_profile.cpp
  measure/judgement.cpp measure/replicate_digest.cpp measure/replicates.cpp
  measure/plan_alone.cpp measure/statistics.cpp
  search/bundle_races.cpp search/bundles.cpp search/fallbacks.cpp search/final_comparisons.cpp search/guided_strategy.cpp
  search/scoreboard.cpp search/search.cpp search/site_races.cpp search/strategy.cpp
  search/variant_coordinates.cpp)
abba_unit(abba_tuner command_search
  search/command_confirmation.cpp search/command_search.cpp search/single_runs.cpp)
abba_unit(abba_tuner jobs
  jobs/calibrate.cpp jobs/compare.cpp jobs/compare_one_cell.cpp jobs/job.cpp jobs/profile.cpp jobs/single_jobs.cpp
  jobs/site_changes.cpp jobs/table_check.cpp jobs/tune.cpp jobs/tune_baseline.cpp jobs/user_kernels.cpp
  jobs/command_figures.cpp jobs/objective.cpp jobs/doctor/doctor.cpp jobs/doctor/protocol_check.cpp
  jobs/engines.cpp jobs/bisect/bisect.cpp jobs/bisect/commit_builds.cpp
  jobs/bisect/culprit_search.cpp
  jobs/nightly/devices.cpp jobs/nightly/local.cpp jobs/nightly/night.cpp jobs/nightly/night_file.cpp
  jobs/nightly/planner.cpp jobs/nightly/program.cpp jobs/nightly/shared_database.cpp
  jobs/nightly/culprits.cpp jobs/nightly/figures.cpp jobs/nightly/placement.cpp
  jobs/nightly/cards.cpp jobs/nightly/slurm_commands.cpp
  jobs/nightly/slurm.cpp jobs/nightly/slurm_task.cpp jobs/nightly/task.cpp)
