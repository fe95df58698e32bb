target_sources(farfold_core PRIVATE
  agreement.cpp codec.cpp directory.cpp mailbox.cpp own_cells.cpp partition.cpp plan.cpp product.cpp
  wire_bases.cpp
  fmm/check.cpp fmm/ghosts.cpp fmm/local_solvers.cpp fmm/multipoles.cpp fmm/own_tree.cpp fmm/plan.cpp
  fmm/precision.cpp fmm/product.cpp fmm/proxy_rule.cpp fmm/route.cpp fmm/shares.cpp fmm/solver.cpp)
if(FARFOLD_CUDA)
  target_sources(farfold_core PRIVATE steps.cu)
endif()
