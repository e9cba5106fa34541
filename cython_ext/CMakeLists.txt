cmake_minimum_required(VERSION 3.21)
if(CMAKE_HOST_WIN32 OR CMAKE_SYSTEM_NAME STREQUAL "Windows")
  include(${CMAKE_CURRENT_SOURCE_DIR}/windows.cmake)
endif()
project(hdglasso LANGUAGES C)
if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "hdglasso's vector loops need GCC or Clang, and ${CMAKE_C_COMPILER} is neither")
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
set(Python_SOABI ${SKBUILD_SOABI})  # the target's, also in a cross build

# The kernels pass C ints to SciPy's BLAS and LAPACK. From 1.18 on, SciPy can be built to take 64-bit integers instead.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import scipy; print(scipy.show_config('dicts')['Build Dependencies']['blas'].get('cython blas ilp64', False))"
  OUTPUT_VARIABLE blas_has_wide_integers OUTPUT_STRIP_TRAILING_WHITESPACE)
if(blas_has_wide_integers)
  message(FATAL_ERROR "This SciPy's cython_blas takes 64-bit integers (ILP64), and hdglasso needs 32-bit ones. "
                      "Build and run it with a default SciPy, such as the wheel that pip installs.")
endif()

option(HDGLASSO_SANITIZE "Build with bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(HDGLASSO_SANITIZE)
  set(bounds True)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=address,undefined)
else()
  set(bounds False)
endif()

if(WIN32)
  add_compile_definitions(MS_WIN64)  # Python's header works this out only for MSVC
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
add_compile_options(-fno-trapping-math -fno-math-errno)  # neither changes a result
# A short loop that straddles two cache lines is slower, so any change to the code could otherwise cost a tenth.
include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -falign-loops=32" ALIGNS_LOOPS)
if(ALIGNS_LOOPS)
  add_compile_options(-falign-loops=32)
endif()

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.pxi)
add_custom_command(
  OUTPUT _ext.c
  COMMAND Python::Interpreter -m cython -3 --module-name hdglasso._ext
          -X boundscheck=${bounds},wraparound=False,cdivision=True,initializedcheck=False
          -X freethreading_compatible=True
          ${CMAKE_CURRENT_SOURCE_DIR}/_ext.pyx -o _ext.c
  DEPENDS _ext.pyx ${kernels}
  VERBATIM)

python_add_library(_ext MODULE ${CMAKE_CURRENT_BINARY_DIR}/_ext.c simd/dispatch.c WITH_SOABI)
# Fusing is left to the vector loops: elsewhere, the two halves of a symmetric matrix must round alike.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/_ext.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")

# The loops are compiled for each instruction set, and dispatch.c chooses among them at run time.
function(add_loops name bytes)
  add_library(${name} OBJECT simd/loops.c)
  target_compile_definitions(${name} PRIVATE INSTRUCTIONS=${name} VECTOR_BYTES=${bytes})
  target_compile_options(${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_link_libraries(_ext PRIVATE ${name})
endfunction()
add_loops(baseline 16)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ stddef.h TARGETS_X86)  # the build machine may be of another kind
if(TARGETS_X86)
  target_compile_definitions(_ext PRIVATE HAS_X86_LOOPS)
  include(CheckCCompilerFlag)
  check_c_compiler_flag("-Werror -mavx512f -mevex512" KNOWS_EVEX512)  # Zig's Clang must be told of the 512 bits
  if(KNOWS_EVEX512)
    set(WIDE_REGISTERS -mevex512)
  endif()
  add_loops(avx2 32 -mavx2 -mfma)
  add_loops(avx512 64 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512
                      ${WIDE_REGISTERS})
endif()
install(TARGETS _ext LIBRARY DESTINATION hdglasso)
