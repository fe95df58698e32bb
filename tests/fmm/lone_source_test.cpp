// One source of many acts. The error then sits at a few targets, where a sample tells the least.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fmm/check/direct.hpp"
#include "fmm/harness.hpp"
#include "fmm/solver.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

double norm_of(const Values& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

/// The gradient of one dipole, which `pick` chooses.
class LoneDipole {
 public:
  LoneDipole(const Device& device, const Kernel& kernel, const Problem& problem)
      : solver(detail::Setup(device, kernel, {.tolerance = 1e-2, .leaf_size = 200}, false)),
        device_(device),
        kernel_(kernel),
        problem_(problem),
        arrays_(device, {}, Values(3 * problem.sources.size()),
                {{}, Values(3 * problem.receivers().size())}) {
    const auto view = [](const Points& x) -> detail::PointArray {
      return {x.data(), false, std::ssize(x)};
    };
    solver.set_points(view(problem.sources), view(problem.receivers()), {});
  }

  /// Its result is left to the caller.
  detail::Call pick(int seed) {
    const std::size_t source = std::size_t{131} * seed % problem_.sources.size();
    const Values dipole = signed_charges(3, seed);
    Values all(3 * problem_.sources.size());
    std::ranges::copy(dipole, &all[3 * source]);
    arrays_.dipoles = copy_to(device_, all);
    exact = sum_directly<double>(Device::cpu(), kernel_,
                                 {{problem_.sources[source]}, problem_.targets, true}, {}, dipole)
                .gradient;
    constexpr auto forward = detail::Direction::forward;
    return solver.call(forward, solver.check(forward, arrays_.inputs(), arrays_.outputs()), {});
  }

  [[nodiscard]] double error() const { return relative_error(arrays_.fields().gradient, exact); }

  detail::Solver solver;
  Values exact;

 private:
  Device device_;
  Kernel kernel_;
  Problem problem_;
  Arrays<double> arrays_;
};

class LoneSource : public DeviceTest {};

TEST_P(LoneSource, HardlyEverFoolsTheCheck) {
  LoneDipole lone(device(), Kernel::yukawa(40),
                  {moved(make_points(Shape::cube, 10'000), 0.05, {0.4, 0.4, 0.4}),
                   make_points(Shape::cube, 1500, 2)});
  int fooled = 0;
  for (int seed = 0; seed < 300; ++seed) {
    detail::Call call = lone.pick(seed);
    const auto check_at = [&](double tolerance) {
      return detail::Check(lone.solver.summation(), tolerance, detail::Check::Against::result);
    };
    detail::Check room = check_at(1);
    call.fields.far_sizes = room.far_sizes(device(), call);
    lone.solver.apply(detail::Direction::forward, call, {}, {.check = false});
    EXPECT_TRUE(seed > 9 || check_at(30 * lone.error()).run(device(), call).holds);
    fooled += check_at(lone.error() / 1.01).run(device(), call).holds ? 1 : 0;
  }
  EXPECT_LE(fooled, 2);
}

TEST_P(LoneSource, LosesNoMoreToPruningThanIsAllowed) {
  constexpr double tolerance = 1e-3;
  LoneDipole lone(device(), Kernel::yukawa(10),
                  {moved(make_points(Shape::cube, 8000), 0.1),
                   moved(make_points(Shape::line, 8000, 2), 4, {1, 0, 0})});
  const detail::Check check(lone.solver.summation(), tolerance, detail::Check::Against::result);
  for (int seed = 0; seed < 5; ++seed) {
    const detail::Call call = lone.pick(seed);
    const detail::Finding found{.allowed = {0, tolerance * norm_of(lone.exact), 0}};
    detail::DirectSum direct(device(), check, call, &found);
    direct.run();
    EXPECT_LE(lone.error(), tolerance);
    // A GPU is not kept busy by so few pairs, and sums them all.
    EXPECT_TRUE(device().is_cuda() || direct.share_of_all_pairs() < 0.5);
  }
}

FARFOLD_ON_EACH_DEVICE(LoneSource);

}  // namespace
}  // namespace farfold::test
