cmake_minimum_required(VERSION 3.21)
project(hdglasso LANGUAGES C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

option(HDGLASSO_SANITIZE "Build with bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(HDGLASSO_SANITIZE)
  set(bounds True)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=address,undefined)
else()
  set(bounds False)
endif()

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.pxi)
add_custom_command(
  OUTPUT _ext.c
  COMMAND Python::Interpreter -m cython -3 --module-name hdglasso._ext
          -X boundscheck=${bounds},wraparound=False,cdivision=True,initializedcheck=False
          ${CMAKE_CURRENT_SOURCE_DIR}/_ext.pyx -o _ext.c
  DEPENDS _ext.pyx ${kernels}
  VERBATIM)

python_add_library(_ext MODULE ${CMAKE_CURRENT_BINARY_DIR}/_ext.c simd/vector_ops.c glasso/lanes/lanes.c WITH_SOABI)
target_include_directories(_ext PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(_ext PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
# None of these flags changes a result. The first keeps the instruction sets bit-identical.
target_compile_options(_ext PRIVATE -ffp-contract=off -fno-trapping-math -fno-math-errno)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/_ext.c PROPERTIES COMPILE_OPTIONS -O2)
install(TARGETS _ext DESTINATION hdglasso)
