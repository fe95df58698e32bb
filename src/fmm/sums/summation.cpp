#include "fmm/sums/summation.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "fmm/geometry/point_tree.hpp"
#include "fmm/sums/image_steps.hpp"
#include "fmm/sums/method.hpp"
#include "fmm/sums/rough_sum.hpp"
#include "physics/evaluate.hpp"
#include "physics/traced.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {
namespace {

/// How many times the split's cost the images may take, where they keep the digits of far targets.
constexpr double most_extra_cost = 100;
/// In shortest periods: how far a target may be from its nearest source along the short axes. That
/// source's term sets the scale.
constexpr double dense_distance = 0.25;
constexpr double sparse_distance = 0.87;

}  // namespace

const Point* in_double(Workspace& workspace, PointArray points) {
  if (!points.is_float) return static_cast<const Point*>(points.first);
  const auto* wide = workspace.take<Point>(points.size, "the points in double");
  FARFOLD_FOR_DEVICE(workspace.device(), gather_points)(workspace, points, nullptr,
                                                        {wide, false, points.size});
  return wide;
}

/// Chooses between Ewald's split and the plain sum over images, in any lattice.
class Summation::Methods {
 public:
  Methods(const Device& device, const Kernel& kernel, const NearField& near)
      : shape(KernelAccess::shape(kernel)),
        ewald(device, shape),
        images(kernel, near),
        device_(device),
        kernel_(kernel) {}

  /// The sums of `strain_of` the kernel. Pair by pair, no long lever magnifies their rounding.
  [[nodiscard]] const ImageSum& strains() const {
    const std::scoped_lock lock(mutex_);
    if (strains_) return *strains_;
    const Kernel kernel = strain_of(kernel_);
    return strains_.emplace(kernel, NearField(device_, kernel));
  }

  [[nodiscard]] bool decays() const {
    return shape.family != Family::laplace && shape.family != Family::stokeslet;
  }

  /// Dense points in a compact cell hold no surprise for the split.
  [[nodiscard]] Survey survey(Workspace& workspace, const Lattice& lattice,
                              const DirectProblem& problem) const {
    Survey survey(lattice, problem);
    if (problem.reach || (problem.is_dense && lattice.periods() == 3 && !survey.is_long() &&
                          shape.family != Family::other)) {
      return survey;
    }
    problem.await_targets(workspace.stream());
    survey.measure(workspace, problem);
    return survey;
  }

  [[nodiscard]] SumMethod choose(const DirectProblem& problem, const Survey& survey,
                                 const std::vector<PairSet>& sets, double accuracy) const {
    const Layers& layers = survey.layers();
    if (!decays()) return ewald.plan(problem, layers, sets, accuracy);
    const bool is_dense = problem.is_dense && survey.sources_a_cube() >= 100;
    const double distance = layers.shortest() * (is_dense ? dense_distance : sparse_distance);
    const double height = problem.is_dense ? 0 : survey.height();
    const ImageSum::Plan plain = images.plan(problem, survey, accuracy, distance, height);
    if (shape.family != Family::yukawa) return plain;

    // The split's error does not decay with the kernel.
    const auto fall = [&](double r) { return std::exp(-shape.kappa * r); };
    const double farthest = fall(std::hypot(distance, height));
    EwaldSum::Plan split = ewald.plan(problem, layers, sets, accuracy * farthest);
    const bool drowns = std::max(accuracy, 1e-13) * farthest < 1e-16;
    if (plain.cost < (drowns ? most_extra_cost : 1) * split.cost) return plain;
    return split;
  }

  KernelShape shape;
  EwaldSum ewald;
  ImageSum images;

 private:
  Device device_;
  Kernel kernel_;
  mutable std::mutex mutex_;
  mutable std::optional<ImageSum> strains_;
};

Summation::Summation(const Device& device, const Kernel& kernel, NearField near,
                     const Lattice& lattice)
    : near_(std::move(near)),
      methods_(std::make_shared<Methods>(device, kernel, near_)),
      lattice_(lattice) {}

Summation Summation::with(const Lattice& lattice) const {
  Summation other = *this;
  other.lattice_ = lattice;
  return other;
}

bool Summation::has_rough(const DirectProblem& problem) const {
  return methods_->shape.family == Family::laplace && problem.inputs.charges.first != nullptr &&
         !problem.shape.dipoles && problem.shape.derivatives < 2 &&
         (!lattice_.is_set() || problem.is_dense);
}

bool Summation::has_images(const DirectProblem& problem) const {
  return lattice_.is_set() && problem.sources.size != 0 && problem.target_count != 0;
}

void Summation::run(Workspace& workspace, const DirectProblem& problem, double accuracy,
                    double* fields) const {
  if (has_images(problem)) {
    const Survey survey = methods_->survey(workspace, lattice_, problem);
    const SumMethod plan = methods_->choose(problem, survey, survey.pair_sets(), accuracy);
    if (const auto* split = std::get_if<EwaldSum::Plan>(&plan)) {
      return methods_->ewald.run(workspace, problem, survey.layers(), *split, fields);
    }
    problem.await_targets(workspace.stream());
    return methods_->images.run(workspace, problem, survey, std::get<ImageSum::Plan>(plan), fields);
  }
  problem.await_targets(workspace.stream());
  if (problem.rough) {
    const Workspace::Frame frame(workspace);
    return sum_roughly(workspace, problem, nullptr, workspace.stream(), fields);
  }
  combine_all_pairs(workspace, near_, problem, {}, Combination::sum, fields);
}

void Summation::virial(Workspace& workspace, DirectProblem problem, double accuracy,
                       double* nine) const {
  if (problem.sources.size == 0) return workspace.fill(nine, 9, 0);
  problem.shape = {.derivatives = 1};
  problem.values = problem.shape.outputs();
  const Survey survey = has_images(problem) ? methods_->survey(workspace, lattice_, problem)
                                            : Survey(lattice_, problem);
  const SumMethod plan = has_images(problem)
                             ? methods_->choose(problem, survey, {survey.all_pairs()}, accuracy)
                             : SumMethod(ImageSum::Plan{});
  if (const auto* split = std::get_if<EwaldSum::Plan>(&plan)) {
    return methods_->ewald.virial(workspace, problem, survey.layers(), *split, nine);
  }
  const Workspace::Frame frame(workspace);
  problem.shape = {};
  problem.values = 9;
  auto* const fields = workspace.take<double>(problem.target_count * problem.values, "the virial");
  methods_->strains().run(workspace, problem, survey, std::get<ImageSum::Plan>(plan), fields);
  for_each_row(workspace.device(), 9,
               SumStrains{problem.inputs, problem.target_count, fields, nine}, workspace.stream());
}

double Summation::cost(const DirectProblem& problem, double accuracy) const {
  if (has_images(problem)) return method(problem, Survey(lattice_, problem), accuracy).cost();
  return near_.pair_cost(problem.shape) * static_cast<double>(problem.sources.size) *
         static_cast<double>(problem.target_count);
}

SumMethod Summation::method(const DirectProblem& problem, const Survey& survey,
                            double accuracy) const {
  return methods_->choose(problem, survey, {survey.all_pairs()}, accuracy);
}

const EwaldSum& Summation::ewald() const noexcept { return methods_->ewald; }

double Summation::range(double accuracy) const {
  if (!methods_->decays() || !lattice_.is_set()) return HUGE_VAL;
  const Layers layers(lattice_);
  return methods_->images.range(layers, accuracy, dense_distance * layers.shortest(), 0);
}

}  // namespace farfold::detail
