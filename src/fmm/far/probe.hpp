#pragma once

// What samples of a kernel say about one level of a tree. Each result is a root mean square over
// pairs of points in cells of `width` that are in each other's standard lists.

#include "farfold/kernel.hpp"

namespace farfold::detail {

double probe_size(const Kernel& kernel, double width);

/// What an error among cells of `width` is relative to: the far field of that level and of the two
/// finer ones, whose cells hold an eighth of the sources each. For 1 / r it's the level's own.
double reference_size(const Kernel& kernel, double width);

/// Not a mean: the largest size of K along the axes, across the narrowest gap.
double probe_nearest(const Kernel& kernel, double width);

/// The error of interpolating K in both cells. It's taken along each of the six axes apart, which
/// is the leading term. Above `limit`, the result may be only a lower bound.
double probe_error(const Kernel& kernel, double width, int order, double limit);

/// Samples K inside a leaf of `width`, where no operator would notice that it's not finite.
/// @throws Error `not_finite`
void check_near_values(const Kernel& kernel, double width);

}  // namespace farfold::detail
