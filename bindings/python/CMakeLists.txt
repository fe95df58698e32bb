# The Python package. In a build tree it is importable from <build>/python.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})

# nanobind's sources serve every version of Python, so any interpreter may say where they are.
if(NOT nanobind_ROOT AND NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(nanobind CONFIG)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "FARFOLD_PYTHON needs nanobind: run `${Python_EXECUTABLE} -m pip install "
                      "nanobind`, or set nanobind_ROOT to the output of `python -m nanobind --cmake_dir`")
endif()

nanobind_add_module(farfold_python NB_STATIC STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN farfold
                    src/fmm.cpp src/fmm3d.cpp src/kernels.cpp src/m2l.cpp src/module.cpp
                    src/mpi.cpp src/operators.cpp src/tree.cpp)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)  # our warnings are not for its sources
  endif()
endforeach()
target_link_libraries(farfold_python PRIVATE farfold_core farfold_fmm3d_equations)
# Other modules in the process may hold their own CUDA runtime, Eigen or farfold.
target_link_options(farfold_python PRIVATE LINKER:--exclude-libs,ALL)
if(FARFOLD_CUDA)
  target_sources(farfold_python PRIVATE src/streams_cuda.cpp)
  target_link_libraries(farfold_python PRIVATE CUDA::cudart_static)
  # The second folder is that of NVIDIA's packages on PyPI.
  set_target_properties(farfold_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON INSTALL_RPATH
    "${farfold_cuda_libraries};$ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib")
else()
  target_sources(farfold_python PRIVATE src/streams_none.cpp)
endif()

# The header of XLA's FFI ships in jaxlib. Without it, the package refuses JAX's arrays.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(*jaxlib.__path__)"
                OUTPUT_VARIABLE jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(EXISTS ${jaxlib}/include/xla/ffi/api/c_api.h)
  target_sources(farfold_python PRIVATE src/ffi.cpp)
  target_include_directories(farfold_python SYSTEM PRIVATE ${jaxlib}/include)
  target_compile_definitions(farfold_python PRIVATE FARFOLD_WITH_XLA)
else()
  message(WARNING "${Python_EXECUTABLE} has no jaxlib, so farfold will not take JAX's arrays")
endif()

set(package ${PROJECT_BINARY_DIR}/python/farfold)
set_target_properties(farfold_python PROPERTIES OUTPUT_NAME _core
                                                LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)

if(SKBUILD)
  install(TARGETS farfold_python LIBRARY DESTINATION farfold COMPONENT python)
else()
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/farfold
       farfold/*.py farfold/*.pyi farfold/py.typed)
  foreach(file IN LISTS files)
    add_custom_command(OUTPUT ${package}/${file} DEPENDS farfold/${file}
                       COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/farfold/${file}
                               ${package}/${file})
    target_sources(farfold_python PRIVATE ${package}/${file})
  endforeach()
endif()
target_compile_definitions(farfold_python PRIVATE FARFOLD_PYTHON_VERSION="${PROJECT_VERSION}")
