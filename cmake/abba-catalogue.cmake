# Turns variants/list/variants.cmake into C++. abba's own build and the installed package both
# include this. These are the list's commands:
#
#   abba_call(CALL OPERATION...)
#     The operations that signature_of() gives such a call. A Gemv's are KIND_gemv.
#
#   abba_kernel(BACKEND CALL FUNCTION SOURCES FILE... [OPTION...])
#     A function of abba::BACKEND, and the files of kernels/ that it needs.
#       PARAMETER NAME   of its int argument
#       KINDS KIND...    the kinds of encoding that it reads, if it reads weights
#       FORMATS TEST     which of those, by their Descriptor `format`
#       ORDER ORDER      of those weights, if it is not canonical
#       WHERE TEST       the calls that it can run, by `call`, `device` and the parameter's `value`
#       ROWS FEWEST MOST the rows of a call at which a tune searches it by default; it runs any
#       CHAINED          a decode step may run its calls through a kernel of chain/ instead
#       CODE FUNCTION... what its fingerprint covers, if that is not FUNCTION
#       IF_DEFINED MACRO where it is compiled at all
#
#   abba_variant(NAME CLASS [VALUE] [WHERE TEST] [ROWS FEWEST MOST] [SKIPPED_BY_DEFAULT])
#     A variant of the last kernel, with its numerics class and its parameter's value. One that
#     loses everywhere is SKIPPED_BY_DEFAULT: only a tune with --all-variants searches it.
#
#   abba_default(BACKEND CALL NAME... [WHERE TEST]), abba_plain(BACKEND CALL NAME...)
#     The plan takes the first of these that applies, and failing those the first variant that does.
#     A production build holds the defaults as its fallbacks.
#
#   abba_former_default(BACKEND CALL NAME...)
#     What a default was before it moved to another numerics class. Where none of these applies,
#     the default has not moved.

function(abba_call call)
  set(operations_of_${call} ${ARGN} PARENT_SCOPE)
endfunction()

function(abba_kernel backend call function)
  cmake_parse_arguments(K CHAINED "PARAMETER;FORMATS;ORDER;WHERE;IF_DEFINED"
                        "SOURCES;KINDS;CODE;ROWS" ${ARGN})
  if(K_UNPARSED_ARGUMENTS OR NOT K_SOURCES)
    message(FATAL_ERROR "abba: kernel ${function} needs SOURCES, and takes no other word: ${ARGN}")
  endif()
  foreach(field IN ITEMS CHAINED PARAMETER FORMATS ORDER WHERE IF_DEFINED SOURCES KINDS CODE ROWS)
    set(kernel_${field} "${K_${field}}" PARENT_SCOPE)
  endforeach()
  set(kernel_backend ${backend} PARENT_SCOPE)
  set(kernel_call ${call} PARENT_SCOPE)
  set(kernel_function ${function} PARENT_SCOPE)
endfunction()

# Sets `test` to a lambda's body that is true of a CALL in `any` that passes each of the TESTs.
function(abba_test_of call)
  set(tests "std::holds_alternative<${call}>(any)")
  foreach(test IN LISTS ARGN)
    string(APPEND tests " && [&](const ${call}& call) { return ${test}; }(std::get<${call}>(any))")
  endforeach()
  set(test "return ${tests};" PARENT_SCOPE)
endfunction()

# Sets `reads` to the last kernel's test of a Descriptor.
function(abba_formats_of_kernel)
  set(reads nullptr)
  if(kernel_KINDS)
    list(TRANSFORM kernel_KINDS PREPEND "format.kind == EncodingKind::")
    list(JOIN kernel_KINDS " || " test)
    if(kernel_FORMATS)
      set(test "(${test}) && ${kernel_FORMATS}")
    endif()
    set(reads "[](const Descriptor& format) { return ${test}; }")
  endif()
  set(reads "${reads}" PARENT_SCOPE)
endfunction()

function(abba_variant name class)
  cmake_parse_arguments(V SKIPPED_BY_DEFAULT WHERE ROWS ${ARGN})
  # The variant's own, or else its kernel's, or else all.
  set(rows ${V_ROWS} ${kernel_ROWS} 1 kMaxRows)
  list(LENGTH rows count)
  if(count MATCHES "[13579]$")
    message(FATAL_ERROR "abba: the ROWS of variant ${name} are not FEWEST and MOST")
  endif()
  list(SUBLIST rows 0 2 rows)
  list(JOIN rows ", " rows)
  set(value 0)
  set(arguments "std::get<${kernel_call}>(any), queue")
  if(kernel_PARAMETER)
    set(value "${V_UNPARSED_ARGUMENTS}")
    string(APPEND arguments ", ${value}")
  endif()
  if(NOT kernel_ORDER)
    set(kernel_ORDER canonical)
  endif()
  if(NOT kernel_CODE)
    set(kernel_CODE ${kernel_function})
  endif()
  list(TRANSFORM kernel_CODE PREPEND "${kernel_backend}::")
  list(JOIN kernel_CODE " " code)
  string(TOLOWER "${kernel_CHAINED}" chained)
  string(TOLOWER "${V_SKIPPED_BY_DEFAULT}" skipped)
  abba_formats_of_kernel()
  abba_test_of(${kernel_call} ${kernel_WHERE} ${V_WHERE})
  set(text "\
    {\"${name}\", \"${class}\", \"${kernel_PARAMETER}\", ${value}, Backend::${kernel_backend},
     Order::${kernel_ORDER}, ${chained}, ${skipped}, ${rows}, \"${code}\",
     ${reads},
     [](const Call& any, const Capabilities& device) {
       using namespace ${kernel_backend};
       constexpr int value = ${value};
       ${test}
     },
     [](const Call& any, Queue queue) { ${kernel_backend}::${kernel_function}(${arguments}); }},\n")
  if(kernel_backend STREQUAL "cuda")
    list(APPEND kernel_IF_DEFINED ABBA_HAS_CUDA)
  endif()
  foreach(macro IN LISTS kernel_IF_DEFINED)
    set(text "#ifdef ${macro}\n${text}#endif\n")
  endforeach()

  set(operations ${operations_of_${kernel_call}})
  if(kernel_call STREQUAL "Gemv")
    list(TRANSFORM kernel_KINDS APPEND _gemv OUTPUT_VARIABLE operations)
  endif()
  set(id ${kernel_backend}/${kernel_call}/${name})
  if(id IN_LIST listed)
    message(FATAL_ERROR "abba: the variant ${id} is listed twice")
  endif()
  set(listed ${listed} ${id} PARENT_SCOPE)
  set(${id}/text "${text}" PARENT_SCOPE)
  set(${id}/operations ${operations} PARENT_SCOPE)
  set(${id}/sources ${kernel_SOURCES} PARENT_SCOPE)
endfunction()

# Appends rows to `PLAN_text`, and the variants to `PLAN_variants`.
function(abba_prefer plan backend call)
  cmake_parse_arguments(P "" WHERE "" ${ARGN})
  abba_test_of(${call} ${P_WHERE})
  foreach(name IN LISTS P_UNPARSED_ARGUMENTS)
    if(NOT "${backend}/${call}/${name}" IN_LIST listed)
      message(FATAL_ERROR "abba: the ${plan} plan names ${backend}/${call}/${name}, no variant")
    endif()
    list(APPEND ${plan}_variants ${backend}/${call}/${name})
    string(APPEND ${plan}_text
           "    {Backend::${backend}, \"${name}\", [](const Call& any) { ${test} }},\n")
  endforeach()
  set(${plan}_variants "${${plan}_variants}" PARENT_SCOPE)
  set(${plan}_text "${${plan}_text}" PARENT_SCOPE)
endfunction()

macro(abba_default)
  abba_prefer(default ${ARGN})
endmacro()

macro(abba_former_default)
  abba_prefer(former ${ARGN})
endmacro()

macro(abba_plain)
  abba_prefer(plain ${ARGN})
endmacro()

# Sets `wanted` to whether the table's header `table` needs the variant `id`: it names it, or has an
# operation for which it is a default.
function(abba_table_wants table id)
  string(REPLACE "/" ";" parts ${id})
  list(GET parts 0 backend)
  list(GET parts 2 name)
  set(wanted FALSE PARENT_SCOPE)
  foreach(operation IN LISTS ${id}/operations)
    if(table MATCHES "\n// uses \"${backend}\" \"${operation}\" \"${name}\"" OR
       (id IN_LIST default_variants AND table MATCHES "\n// uses \"(cpu|cuda)\" \"${operation}\""))
      set(wanted TRUE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Writes catalogue.cpp, default.inc, former.inc and plain.inc into `folder`; none is touched unless
# its text changes. `variants` is the folder with list/. Given a table's header, the catalogue has
# only what that needs. Sets abba_used_sources and abba_unused_sources to the files of kernels/ that
# hold some of it, and none.
function(abba_write_catalogue variants folder table)
  foreach(variable IN ITEMS listed default_variants default_text plain_variants plain_text
                            former_variants former_text listings used unused)
    set(${variable} "")
  endforeach()
  include("${variants}/list/variants.cmake")
  set(wanted TRUE)
  foreach(id IN LISTS listed)
    if(NOT table STREQUAL "")
      abba_table_wants("${table}" ${id})
    endif()
    if(wanted)
      string(APPEND listings "${${id}/text}")
      list(APPEND used ${${id}/sources})
    else()
      list(APPEND unused ${${id}/sources})
    endif()
  endforeach()
  list(REMOVE_ITEM unused "" ${used})
  set(abba_used_sources "${used}" PARENT_SCOPE)
  set(abba_unused_sources "${unused}" PARENT_SCOPE)

  file(CONFIGURE OUTPUT "${folder}/default.inc" CONTENT "@default_text@" @ONLY)
  file(CONFIGURE OUTPUT "${folder}/former.inc" CONTENT "@former_text@" @ONLY)
  file(CONFIGURE OUTPUT "${folder}/plain.inc" CONTENT "@plain_text@" @ONLY)
  file(CONFIGURE OUTPUT "${folder}/catalogue.cpp" @ONLY CONTENT [[
// Written from variants/list/variants.cmake. Do not edit.

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"

#include "variants/catalogue.hpp"
#include "variants/list/conditions.hpp"
#include "variants/list/gemms.hpp"
#include "variants/list/listing.hpp"
#include "variants/user/program.hpp"

@abba_user_declarations@
std::vector<abba::Variant> abba::make_catalogue() {
  static constexpr Listing kListings[] = {
@listings@  };
  std::vector<Variant> variants = variants_of(kListings);
@abba_user_variants@  return variants;
}
]])
endfunction()
