// The sources of this folder once more, for CUDA.

#include "fmm/geometry/portable/copies.cpp"
#include "fmm/geometry/portable/leaves.cpp"
#include "fmm/geometry/portable/points.cpp"
