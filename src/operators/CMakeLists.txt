target_sources(farfold_core PRIVATE
  assembly.cpp chebyshev.cpp compress.cpp dense.cpp fields.cpp matrix.cpp mirror_classes.cpp
  modes.cpp offsets.cpp operator_set.cpp operators.cpp projection.cpp rotation.cpp skeleton.cpp
  sketch.cpp spectrum.cpp symmetrise.cpp table.cpp truncation.cpp waves.cpp)
