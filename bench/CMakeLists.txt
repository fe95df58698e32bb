# All but main(), so that the tests can call it. They link farfold_core, and the program farfold.
add_library(farfold_bench OBJECT
  options.cpp physics.cpp progress.cpp text.cpp cli/run.cpp
  fmm/check.cpp fmm/command.cpp fmm/output.cpp fmm/problem.cpp fmm/report.cpp
  input/columns.cpp input/fields.cpp input/generate.cpp input/layout.cpp input/lines.cpp
  input/npy.cpp input/pqr.cpp input/read.cpp
  m2l/command.cpp m2l/measure.cpp m2l/oracle.cpp m2l/problem.cpp m2l/report.cpp m2l/sampling.cpp
  machine/counting_allocator.cpp machine/host.cpp machine/machine.cpp)
target_include_directories(farfold_bench PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(farfold_bench PRIVATE FARFOLD_BENCH_CUDA=$<BOOL:${FARFOLD_CUDA}>)
target_link_libraries(farfold_bench PRIVATE
  CLI11::CLI11 farfold_csv nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
if(FARFOLD_CUDA)
  target_sources(farfold_bench PRIVATE machine/machine_cuda.cpp)
  target_link_libraries(farfold_bench PRIVATE CUDA::cudart_static)
endif()
# Optimising the header-only libraries would triple these files' build time, for nothing.
set_source_files_properties(cli/run.cpp fmm/report.cpp m2l/report.cpp
  PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
if(FARFOLD_PRECOMPILE_HEADERS)
  target_precompile_headers(farfold_bench PRIVATE ${farfold_precompiled})
endif()

add_executable(farfold-bench main.cpp)
target_link_libraries(farfold-bench PRIVATE farfold_bench farfold)
if(FARFOLD_MPI)
  target_sources(farfold-bench PRIVATE mpi/command.cpp mpi/fmm_command.cpp mpi/share.cpp)
  target_compile_definitions(farfold-bench PRIVATE FARFOLD_BENCH_MPI)
  target_link_libraries(farfold-bench PRIVATE farfold::mpi OpenMP::OpenMP_CXX)
endif()
if(FARFOLD_INSTALL)
  install(TARGETS farfold-bench)
endif()
