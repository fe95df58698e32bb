#include "fmm/summation.hpp"

#include <utility>

#include "fmm/point_tree.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {

const Point* in_double(Workspace& workspace, PointArray points, const std::int32_t* picks,
                       std::int64_t count) {
  if (picks == nullptr) {
    if (!points.is_float) return static_cast<const Point*>(points.first);
    count = points.size;
  }
  const auto* wide = workspace.take<Point>(count, "the points in double");
  FARFOLD_FOR_DEVICE(workspace.device(), gather_points)(workspace, points, picks,
                                                        {wide, false, count});
  return wide;
}

Summation::Summation(const Device& /*device*/, const Kernel& /*kernel*/, NearField near,
                     const Point& /*period*/)
    : near_(std::move(near)) {}

template <class Real>
void Summation::run(Workspace& workspace, const DirectProblem& problem,
                    const SourceValues<Real>& sources, double /*accuracy*/, double* fields) const {
  combine_all_pairs(workspace, near_, problem, sources, {}, Combination::sum, fields);
}

double Summation::cost(const DirectProblem& problem, double /*accuracy*/) const {
  return near_.pair_cost(problem.shape) * static_cast<double>(problem.sources.size) *
         static_cast<double>(problem.target_count);
}

template void Summation::run(Workspace&, const DirectProblem&, const SourceValues<float>&, double,
                             double*) const;
template void Summation::run(Workspace&, const DirectProblem&, const SourceValues<double>&, double,
                             double*) const;

}  // namespace farfold::detail
