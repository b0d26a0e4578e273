abba_library(abba_checks
  UNIT array.cpp checker.cpp checks.cpp equivalents.cpp late_inputs.cpp pages.cpp problem.cpp
       stage.cpp strict.cpp attention.cpp chain.cpp chained_attention.cpp delta_net.cpp embed.cpp
       far_rows.cpp gemv.cpp norm.cpp experts.cpp pool_write.cpp sample.cpp translate.cpp
       weights.cpp
  PUBLIC abba_variants abba_references
  PRIVATE abba_fixtures)
if(ABBA_HAS_CUDA)
  target_sources(abba_checks PRIVATE late_copy.cu)
endif()
