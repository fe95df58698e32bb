// The sources of this folder once more, for CUDA.

#include "fmm/portable/copies.cpp"
#include "fmm/portable/growth.cpp"
#include "fmm/portable/leaves.cpp"
#include "fmm/portable/points.cpp"
