target_sources(farfold_core PRIVATE
  accuracy.cpp arguments.cpp balance.cpp basis.cpp direct_sum.cpp estimate_error.cpp far_field.cpp fmm.cpp
  geometry.cpp near_field.cpp near_pairs.cpp placing.cpp probe.cpp product.cpp solver.cpp
  evaluator.cpp refiner.cpp stages.cpp
  check/check.cpp check/direct.cpp check/pruning.cpp check/sampling.cpp
  all_pairs.cpp summation.cpp
  ewald_sum.cpp ewald_vectors.cpp image_sum.cpp net_charge.cpp periodic_box.cpp wrapping.cpp
  portable/copies.cpp portable/growth.cpp portable/leaves.cpp portable/points.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE portable/on_cuda.cu periodic_steps.cu steps.cu)
  set_source_files_properties(portable/on_cuda.cu periodic_steps.cu steps.cu TARGET_DIRECTORY farfold_core
    PROPERTIES COMPILE_OPTIONS "--extended-lambda;--expt-relaxed-constexpr")
endif()
