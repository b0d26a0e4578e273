# A script. Writes revision.hpp's function to OUTPUT, from the checkout at SOURCE. The file is
# touched only when its text changes.

set(commit "")
set(dirty false)
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git -C "${SOURCE}" rev-parse HEAD
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  execute_process(COMMAND git -C "${SOURCE}" --no-optional-locks status --porcelain -uno
                  OUTPUT_VARIABLE changes ERROR_QUIET)
  if(changes)
    set(dirty true)
  endif()
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT [[
#include "decode/worker/revision.hpp"

abba::decode::Revision abba::decode::revision() { return {"@commit@", @dirty@}; }
]] @ONLY)
