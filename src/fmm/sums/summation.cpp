#include "fmm/sums/summation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

#include "fmm/geometry/point_tree.hpp"
#include "fmm/sums/ewald_sum.hpp"
#include "fmm/sums/image_sum.hpp"
#include "fmm/sums/rough_sum.hpp"
#include "lattice/sums.hpp"
#include "physics/evaluate.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/build_octree.hpp"

namespace farfold::detail {
namespace {

/// How many times the split's cost the images may take, where they keep the digits of far targets.
constexpr double most_extra_cost = 100;

Reach measure_reach(Workspace& workspace, const DirectProblem& problem) {
  const auto bound = [&](PointArray points, std::string_view name) {
    return FARFOLD_FOR_DEVICE(workspace.device(), bound_points)(workspace, points, name);
  };
  const Box from = bound(problem.sources, "sources");
  const Box to = bound({problem.targets, false, problem.target_count}, "targets");
  Reach reach{};
  for (int axis = 0; axis < 3; ++axis) {
    reach.overhang[axis] =
        std::max({from.low[axis] - to.low[axis], to.high[axis] - from.high[axis], 0.0});
    reach.spread[axis] = std::max(from.high[axis] - to.low[axis], to.high[axis] - from.low[axis]);
  }
  return reach;
}

}  // namespace

const Point* in_double(Workspace& workspace, PointArray points) {
  if (!points.is_float) return static_cast<const Point*>(points.first);
  const auto* wide = workspace.take<Point>(points.size, "the points in double");
  FARFOLD_FOR_DEVICE(workspace.device(), gather_points)(workspace, points, nullptr,
                                                        {wide, false, points.size});
  return wide;
}

/// Chooses between Ewald's split and the plain sum over images.
class Summation::Periodic {
 public:
  Periodic(const Device& device, const Kernel& kernel, const NearField& near, const Point& period)
      : kernel_(KernelAccess::shape(kernel)),
        period_(period),
        ewald_(device, kernel_, period),
        images_(kernel, near, period) {}

  void run(Workspace& workspace, DirectProblem problem, double accuracy, double* fields) const {
    if (!problem.reach && (!problem.is_dense || std::ranges::count(period_, 0.0) != 0)) {
      problem.await_targets(workspace.stream());
      problem.reach = measure_reach(workspace, problem);
    }
    const auto plan = choose(problem, accuracy);
    if (const auto* split = std::get_if<EwaldSum::Plan>(&plan)) {
      return ewald_.run(workspace, problem, *split, fields);
    }
    problem.await_targets(workspace.stream());
    images_.run(workspace, problem, std::get<ImageSum::Plan>(plan), fields);
  }

  [[nodiscard]] double cost(DirectProblem problem, double accuracy) const {
    const double longest = std::ranges::max(period_);
    if (!problem.reach) problem.reach = Reach{{longest, longest, longest}, {}};
    return std::visit([](const auto& plan) { return plan.cost; }, choose(problem, accuracy));
  }

 private:
  [[nodiscard]] std::variant<EwaldSum::Plan, ImageSum::Plan> choose(const DirectProblem& problem,
                                                                    double accuracy) const {
    if (kernel_.family == Family::laplace || kernel_.family == Family::stokeslet) {
      return ewald_.plan(problem, accuracy);
    }
    // How far a target may be from its nearest source, whose term then sets the scale.
    const double distance = shortest_period(period_) * (problem.is_dense ? 0.25 : 0.87);
    double height = 0;
    for (int axis = 0; problem.reach && axis < 3; ++axis) {
      const double overhang = problem.reach->overhang[axis];
      const double beyond = (period_[axis] - shortest_period(period_)) / 2;
      height = std::hypot(height, period_[axis] == 0 ? overhang : std::min(overhang, beyond));
    }
    const ImageSum::Plan images = images_.plan(problem, accuracy, distance, height);
    if (kernel_.family != Family::yukawa) return images;

    // The split's error does not decay with the kernel.
    const auto fall = [&](double r) { return std::exp(-kernel_.kappa * r); };
    const EwaldSum::Plan split = ewald_.plan(problem, accuracy * fall(distance));
    const bool drowns = std::max(accuracy, 1e-13) * fall(std::hypot(distance, height)) < 1e-16;
    if (images.cost < (drowns ? most_extra_cost : 1) * split.cost) return images;
    return split;
  }

  KernelShape kernel_;
  Point period_;
  EwaldSum ewald_;
  ImageSum images_;
};

Summation::Summation(const Device& device, const Kernel& kernel, NearField near,
                     const Lattice& lattice)
    : near_(std::move(near)), is_laplace_(KernelAccess::shape(kernel).family == Family::laplace) {
  if (lattice.is_set())
    periodic_ = std::make_shared<Periodic>(device, kernel, near_, lattice.lengths());
}

bool Summation::has_rough(const DirectProblem& problem) const {
  return is_laplace_ && problem.inputs.charges.first != nullptr && !problem.shape.dipoles &&
         problem.shape.derivatives < 2 && (!periodic_ || problem.is_dense);
}

void Summation::run(Workspace& workspace, const DirectProblem& problem, double accuracy,
                    double* fields) const {
  if (periodic_ && problem.sources.size != 0 && problem.target_count != 0) {
    return periodic_->run(workspace, problem, accuracy, fields);
  }
  problem.await_targets(workspace.stream());
  if (problem.rough) {
    const Workspace::Frame frame(workspace);
    return sum_roughly(workspace, problem, nullptr, workspace.stream(), fields);
  }
  combine_all_pairs(workspace, near_, problem, {}, Combination::sum, fields);
}

double Summation::cost(const DirectProblem& problem, double accuracy) const {
  if (periodic_ && problem.sources.size != 0 && problem.target_count != 0) {
    return periodic_->cost(problem, accuracy);
  }
  return near_.pair_cost(problem.shape) * static_cast<double>(problem.sources.size) *
         static_cast<double>(problem.target_count);
}

}  // namespace farfold::detail
