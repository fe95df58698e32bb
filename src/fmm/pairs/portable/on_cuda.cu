// The sources of this folder once more, for CUDA, and the layer's steps.

#include "fmm/pairs/portable/block_tree.cpp"
#include "fmm/pairs/portable/exclusions.cpp"
#include "fmm/pairs/portable/softening.cpp"
#include "fmm/pairs/steps.hpp"

namespace farfold::detail {

template void launch_rows(std::int64_t, const PickCores&, Stream);
template void launch_rows(std::int64_t, const FlipSigns&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<LeveredPull>&, Stream);

}  // namespace farfold::detail
