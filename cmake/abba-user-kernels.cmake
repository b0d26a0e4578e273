# Users' kernels (docs/your-kernel.md). abba's own build and the installed package both include this.

# The worker and a production build compile with the same options, and so get the same bits.
set(abba_user_cuda_flags -std=c++20 -fmad=false)
set(abba_user_cxx_flags -std=c++20 -O3 -ffp-contract=off -fopenmp -fPIC -fvisibility=hidden)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND abba_user_cxx_flags -march=haswell)
endif()

# Adds the rule that compiles `source` to an object whose only global symbol is `symbol`, so that
# two shapes of one kernel, whose functions have the same names, can be in one program.
function(abba_compile_for_cpu source symbol includes)
  set(flags ${abba_user_cxx_flags})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -fno-gnu-unique)
  endif()
  add_custom_command(OUTPUT "${source}.o"
    COMMAND "${CMAKE_CXX_COMPILER}" ${flags} "${includes}" -DABBA_ENTRY=${symbol} -c "${source}"
            -o "${source}.whole"
    COMMAND "${CMAKE_LINKER}" -r --force-group-allocation "${source}.whole" -o "${source}.o"
    COMMAND "${CMAKE_OBJCOPY}" --keep-global-symbol=${symbol} "${source}.o"
    DEPENDS "${source}" COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# Adds the rule that compiles `source` to an object that holds its cubin, from `symbol` to
# `symbol`_end.
function(abba_compile_for_gpu source symbol includes architecture)
  cmake_path(GET source PARENT_PATH folder)
  file(CONFIGURE OUTPUT "${source}.s" @ONLY CONTENT [[
.section .rodata
.globl @symbol@, @symbol@_end
@symbol@: .incbin "@symbol@.cubin"
@symbol@_end:
.section .note.GNU-stack, "", %progbits
]])
  add_custom_command(OUTPUT "${source}.o"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" ${abba_user_cuda_flags} "${includes}" -w
            -arch=${architecture} -cubin "${source}" -o ${symbol}.cubin
    COMMAND "${CMAKE_CXX_COMPILER}" -c "${source}.s" -o "${source}.o"
    WORKING_DIRECTORY "${folder}" DEPENDS "${source}" COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# Writes the sources in a table's header into `folder`, and adds their rules. Sets abba_user_objects,
# and for the catalogue abba_user_declarations and abba_user_variants.
function(abba_add_user_kernels table folder)
  set(objects "")
  set(declarations "")
  set(variants "")
  set(headers "$<TARGET_PROPERTY:abba::variants,INTERFACE_INCLUDE_DIRECTORIES>")
  set(includes "-I$<JOIN:${headers},$<SEMICOLON>-I>")
  while(table MATCHES "\n// kernel ([^\n]*)(.*)")
    set(kernel "${CMAKE_MATCH_1}")
    set(table "${CMAKE_MATCH_2}")
    foreach(field IN ITEMS variant numerics backend order code_hash architecture source)
      string(JSON ${field} GET "${kernel}" ${field})
    endforeach()
    if(backend STREQUAL "cuda" AND NOT ABBA_HAS_CUDA)
      continue()
    endif()
    set(compiled "")
    string(JSON count LENGTH "${kernel}" preludes)
    foreach(number RANGE 1 ${count})
      math(EXPR index "${number} - 1")
      string(JSON shape MEMBER "${kernel}" preludes ${index})
      string(JSON prelude GET "${kernel}" preludes ${shape})
      list(LENGTH objects serial)
      set(symbol abba_user_kernel_${serial})
      if(backend STREQUAL "cuda")
        set(file "${folder}/${symbol}.cu")
        abba_compile_for_gpu("${file}" ${symbol} "${includes}" ${architecture})
        string(APPEND declarations "extern \"C\" const char ${symbol}[], ${symbol}_end[];\n")
        string(APPEND compiled "{0x${shape}, nullptr, {${symbol}, ${symbol}_end}}, ")
      else()
        set(file "${folder}/${symbol}.cpp")
        abba_compile_for_cpu("${file}" ${symbol} "${includes}")
        string(APPEND declarations "extern \"C\" void ${symbol}(const void*);\n")
        string(APPEND compiled "{0x${shape}, ${symbol}}, ")
      endif()
      file(CONFIGURE OUTPUT "${file}" CONTENT "@prelude@@source@" @ONLY)
      list(APPEND objects "${file}.o")
    endforeach()
    string(APPEND variants "  variants.push_back(user::compiled_variant(
      {\"${variant}\", \"${numerics}\", Backend::${backend}, Order::${order}, \"${code_hash}\"},
      \"${architecture}\", {${compiled}}));\n")
  endwhile()
  set(abba_user_objects "${objects}" PARENT_SCOPE)
  set(abba_user_declarations "${declarations}" PARENT_SCOPE)
  set(abba_user_variants "${variants}" PARENT_SCOPE)
endfunction()
