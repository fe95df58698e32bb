# Each public header compiles alone, with no include path but the project's.
set(include_dir ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${include_dir} ${include_dir}/*.hpp)
list(FILTER headers EXCLUDE REGEX "/mpi.hpp")  # it needs MPI's header
foreach(header ${headers})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <${header}>\n")
  # A name with "cuda" in it would mark a test that needs a GPU.
  cmake_path(GET header STEM name)
  add_test(NAME Header.CompilesAlone/${name}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -Wall -Wextra -Wpedantic -Werror
                   -I ${include_dir} -I ${PROJECT_SOURCE_DIR}/kernels/include ${source})
endforeach()

# Nothing but the message, and the line that stops the compiler.
foreach(name farfold functor kernel)
  add_test(NAME Header.AsksForCxx20/${name}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -fsyntax-only -I ${include_dir}
                   -I ${PROJECT_SOURCE_DIR}/kernels/include
                   ${CMAKE_CURRENT_BINARY_DIR}/farfold/${name}.hpp.cpp)
  set_tests_properties(Header.AsksForCxx20/${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "error: [^\n]*farfold needs C[+][+]20"
    FAIL_REGULAR_EXPRESSION "error:.*error:.*error:")
endforeach()
