file(STRINGS environment mpi_environment REGEX "^[A-Z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS environment)

# add_mpi_test(NAME RANKS COMMAND...): the time limit turns a hang into a failure.
function(add_mpi_test name ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${mpi_environment}" TIMEOUT 600
                                          SKIP_RETURN_CODE 77 PROCESSORS 2)
endfunction()

add_executable(test_mpi main.cpp agreement_test.cpp refusal_test.cpp support.cpp world.cpp
                        ../m2l/problem.cpp)
add_executable(test_mpi_fmm main.cpp fmm_test.cpp world.cpp ../fmm/harness.cpp)
foreach(program test_mpi test_mpi_fmm)
  target_link_libraries(${program} PRIVATE farfold_mpi_objects test_support)
endforeach()
set_source_files_properties(main.cpp agreement_test.cpp fmm_test.cpp refusal_test.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

foreach(device cpu cuda)
  set(run $<TARGET_FILE:test_mpi>)
  foreach(ranks 1 2 8)
    add_mpi_test(Mpi.AgreementSweep/${ranks}/${device} ${ranks} ${run}
                 --gtest_filter=*Agreement.*/${device})
  endforeach()
  add_mpi_test(Mpi.Agreement/3/${device} 3 ${run} --gtest_filter=*Agreement.*/${device})
  add_mpi_test(Mpi.KernelSweep/${device} 2 ${run} --gtest_filter=*KindOfKernel*/${device})
  add_mpi_test(Mpi.Options/${device} 3 ${run} --gtest_filter=*Options.*/${device}-*KindOfKernel*)
  add_mpi_test(Mpi.Refusals/${device} 3 ${run} --gtest_filter=*Refusal.*/${device})

  set(run $<TARGET_FILE:test_mpi_fmm>)
  foreach(ranks 1 2 3 7)
    add_mpi_test(Mpi.Fmm/${ranks}/${device} ${ranks} ${run} --gtest_filter=*Spread.*/${device})
  endforeach()
  add_mpi_test(Mpi.FmmRefusals/${device} 3 ${run} --gtest_filter=*Refusals.*/${device})
endforeach()
add_mpi_test(Mpi.FmmOverTcp 3 env OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo ${run}
             --gtest_filter=*Spread.*Clusters*/cpu)

enable_language(C)
add_executable(c_mpi_test c_test.c)
set_target_properties(c_mpi_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_mpi_test PRIVATE -Wall -Wextra -Wshadow -pedantic-errors)
target_link_libraries(c_mpi_test PRIVATE farfold::mpi m)
foreach(device cpu cuda)
  add_mpi_test(Mpi.C/${device} 3 $<TARGET_FILE:c_mpi_test> ${device})
endforeach()

if(FARFOLD_FORTRAN)
  find_package(MPI QUIET COMPONENTS Fortran)
endif()
if(FARFOLD_FORTRAN AND MPI_Fortran_HAVE_F08_MODULE)
  add_executable(fortran_mpi_test fortran_test.f90)
  target_link_libraries(fortran_mpi_test PRIVATE farfold::fortran farfold::mpi MPI::MPI_Fortran)
  foreach(device cpu cuda)
    add_mpi_test(Mpi.Fortran/${device} 3 $<TARGET_FILE:fortran_mpi_test> ${device})
  endforeach()
endif()

if(FARFOLD_BUILD_EXAMPLES)
  add_mpi_test(Example.mpi_slabs 3 $<TARGET_FILE:example_mpi_slabs>)
endif()

if(FARFOLD_BUILD_BENCH)
  # It checks its own result.
  add_mpi_test(Mpi.Bench/level 3 $<TARGET_FILE:farfold-bench> m2l --mpi --device cpu --level 3
               --order 4 --tolerance 1e-3 --json)
  add_mpi_test(Mpi.Bench/points 2 $<TARGET_FILE:farfold-bench> m2l --mpi --device cpu
               --distribution sphere --n 5000 --order 4 --tolerance 1e-3)
  add_mpi_test(Mpi.Bench/fmm 3 $<TARGET_FILE:farfold-bench> fmm --mpi --device cpu --gradient
               --distribution plummer --n 20000 --tolerance 1e-3 --json)
  # Half a level sends two layers of 16 x 16 cells, as 32 modes in float.
  add_mpi_test(Mpi.BenchSweep/bytes 2 $<TARGET_FILE:farfold-bench> m2l --mpi --device cpu --level 4
               --order 4 --tolerance 1e-2 --json)
  set_tests_properties(Mpi.BenchSweep/bytes PROPERTIES PASS_REGULAR_EXPRESSION
    [["cells":4096,"pairs":584136,.*"ranks":2,"transport":"host","bytes_sent":65536,]])
  add_mpi_test(Mpi.Bench/refusal 2 $<TARGET_FILE:farfold-bench> m2l --mpi --tolerance 1e-9 --level 3
               --order 3 --device cpu)
  set_tests_properties(Mpi.Bench/refusal PROPERTIES PASS_REGULAR_EXPRESSION "bench: on rank 0: tol")
endif()
