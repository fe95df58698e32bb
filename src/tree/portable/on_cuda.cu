// The sources of this folder once more, for CUDA.

#include "tree/portable/bounds.cpp"
#include "tree/portable/builder.cpp"
#include "tree/portable/families.cpp"
#include "tree/portable/given_lists.cpp"
#include "tree/portable/idle_targets.cpp"
#include "tree/portable/nodes.cpp"
#include "tree/portable/omitted_cells.cpp"
#include "tree/portable/standard_lists.cpp"
#include "tree/portable/transposed_lists.cpp"
