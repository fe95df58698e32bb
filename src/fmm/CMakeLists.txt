# The parts of the solver. Each uses only those before it.
target_sources(farfold_core PRIVATE
  arrays/arguments.cpp arrays/virial_sum.cpp
  near/balance.cpp near/near_field.cpp
  geometry/geometry.cpp geometry/near_pairs.cpp geometry/periodic_box.cpp geometry/placing.cpp
  geometry/close_pairs.cpp geometry/unit_cell.cpp geometry/wrapping.cpp geometry/tree_memo.cpp
  geometry/portable/copies.cpp geometry/portable/leaves.cpp geometry/portable/points.cpp
  sums/all_pairs.cpp sums/direct_sum.cpp sums/ewald_layout.cpp sums/ewald_sum.cpp
  sums/image_sum.cpp sums/net_charge.cpp sums/rough_sum.cpp sums/summation.cpp sums/survey.cpp
  pairs/corrections.cpp pairs/given.cpp
  pairs/portable/block_tree.cpp pairs/portable/exclusions.cpp pairs/portable/softening.cpp
  waves/lists.cpp waves/series.cpp waves/tables.cpp waves/wave_field.cpp
  far/accuracy.cpp far/basis.cpp far/far_field.cpp far/probe.cpp far/stages.cpp
  seam/seam.cpp seam/portable/faces.cpp
  images/far_images.cpp images/image_builder.cpp images/image_field.cpp
  images/portable/placing.cpp images/proxies.cpp images/shells.cpp
  product/close_terms.cpp product/evaluator.cpp
  virial/virial.cpp
  check/check.cpp check/direct.cpp check/pruning.cpp check/sampling.cpp
  batch/shared_ewald.cpp batch/shared_sums.cpp batch/portable/systems.cpp
  refiner.cpp solver.cpp fmm.cpp cache.cpp evaluation.cpp batch.cpp evaluate.cpp)
if(FARFOLD_CUDA)
  set(for_cuda geometry/portable/on_cuda.cu images/portable/on_cuda.cu seam/portable/on_cuda.cu
    pairs/portable/on_cuda.cu batch/portable/on_cuda.cu sums/periodic_steps.cu waves/steps.cu
    steps.cu)
  target_sources(farfold_core PRIVATE ${for_cuda})
  set_source_files_properties(${for_cuda} TARGET_DIRECTORY farfold_core
    PROPERTIES COMPILE_OPTIONS "--extended-lambda;--expt-relaxed-constexpr")
endif()
