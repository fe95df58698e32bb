target_sources(farfold_core PRIVATE
  assembly.cpp chebyshev.cpp compress.cpp dense.cpp matrix.cpp mirror_classes.cpp
  offsets.cpp operator_set.cpp operators.cpp sketch.cpp spectrum.cpp subspace.cpp
  table.cpp truncation.cpp waves.cpp)
