# The compiler for Windows: the Clang in Zig, which pip fetches for the build. MSVC lacks the vector extensions, and
# GCC there misaligns AVX values on the stack.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import ziglang; print(ziglang.__path__[0], end='')"
  OUTPUT_VARIABLE zig_folder COMMAND_ERROR_IS_FATAL ANY)
find_program(zig zig PATHS "${zig_folder}" NO_DEFAULT_PATH REQUIRED)
# Without a target, Zig would compile for this very processor.
set(CMAKE_C_COMPILER "${zig}" cc -target x86_64-windows-gnu)
set(CMAKE_RC_COMPILER "${zig}")  # CMake insists on one, but there are no resources
