#include "fmm/geometry/placing.hpp"

#include <algorithm>
#include <cmath>

#include "fmm/geometry/geometry.hpp"
#include "physics/evaluate.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

PointArray copy_mapped(Workspace& workspace, PointArray points, const PointMap& map,
                       std::string_view name) {
  PointArray copy{nullptr, points.is_float && !map.is_set, points.size};
  copy.first = workspace.take<std::byte>(copy.bytes(), name);
  FARFOLD_FOR_DEVICE(workspace.device(), map_points)(workspace, points, map, copy);
  return copy;
}

}  // namespace

MappedKernel::MappedKernel(const Kernel& kernel) : base(kernel) {
  const auto anisotropy = KernelAccess::anisotropy(kernel);
  if (!anisotropy) return;
  base = anisotropy->base;
  map.is_set = true;
  for (int row = 0; row < 3; ++row) std::ranges::copy(anisotropy->matrix[row], map.matrix[row]);
}

/// The rows of A^T A bound its eigenvalues.
double MappedKernel::stretch() const {
  if (!map.is_set) return 1;
  const auto& a = map.matrix;
  double largest = 0;
  for (int i = 0; i < 3; ++i) {
    double sum = 0;
    for (int j = 0; j < 3; ++j) {
      sum += std::abs(a[0][i] * a[0][j] + a[1][i] * a[1][j] + a[2][i] * a[2][j]);
    }
    largest = std::max(largest, sum);
  }
  return std::sqrt(largest);
}

PointArray place_points(Workspace& workspace, PointArray points, const PointMap& map,
                        std::string_view name) {
  if (points.dimension == 2) {
    points = copy_mapped(workspace, stage(workspace, points, name), {}, name);
  }
  if (!map.is_set) return points;
  admit(workspace, points, name);  // so that an error shows the caller's coordinates
  return copy_mapped(workspace, points, map, name);
}

}  // namespace farfold::detail
