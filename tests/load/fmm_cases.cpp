// Random FMM plans and points, against direct sums on the CPU.

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <optional>

#include "fmm/promise.hpp"
#include "load/padded.hpp"
#include "load/scenes.hpp"

namespace farfold::test {
namespace {

/// What the cases of a series share.
struct Setting {
  DrawnKernel kernel;
  FmmOptions options;
  double extent;
  Point corner;
  int least_points, most_points;
  /// Each number of right-hand sides costs CUDA a compilation, for each kernel and precision.
  int most_rhs;
};

void round_to_float(Points& points) {
  for (Point& point : points) {
    // Through memory, as GCC 12 may drop a vectorised conversion to float and back.
    for (double& x : point) {
      const volatile auto rounded = static_cast<float>(x);
      x = rounded;
    }
  }
}

/// K(-r)^T is K(r), but for a sign or a conjugation.
bool is_own_transpose(const Kernel& kernel) {
  return kernel.source_components() == kernel.target_components();
}

Values conjugated(const Kernel& kernel, Values values) {
  for (std::size_t i = 1; kernel.is_complex() && i < values.size(); i += 2) values[i] = -values[i];
  return values;
}

Fields conjugated(const Kernel& kernel, const Fields& fields) {
  return {conjugated(kernel, fields.potential), conjugated(kernel, fields.gradient),
          conjugated(kernel, fields.hessian)};
}

/// Exactly so, also in float. Charges that are neutral already stay.
void neutralise(Values& charges) {
  if (std::reduce(charges.begin(), charges.end(), 0.0L) == 0) return;
  const std::size_t half = charges.size() / 2;
  charges[half] = 0;
  for (std::size_t i = 0; i < half; ++i) charges[charges.size() - 1 - i] = -charges[i];
}

/// The arrays of one product, with gaps between the right-hand sides.
template <class Real>
struct PaddedProduct {
  PaddedProduct(Draw& draw, const Device& home, const Values& given_charges,
                const Values& given_dipoles, const Fields& blank, int nrhs) {
    for (const Values* values :
         {&given_charges, &given_dipoles, &blank.potential, &blank.gradient, &blank.hessian}) {
      const int gap = values->empty() || draw.chance(0.5) ? 0 : 6 * draw.between(1, 3);
      arrays.emplace_back(home, *values, nrhs, gap);
    }
  }

  Fields run(Fmm<Real>& fmm, bool transposed, bool check) {
    const Inputs<Real> inputs{arrays[0].view(), arrays[1].template view<std::array<Real, 3>>()};
    const Outputs<Real> outputs{arrays[2].view(), arrays[3].template view<std::array<Real, 3>>(),
                                arrays[4].template view<std::array<Real, 6>>()};
    transposed ? fmm.apply_transposed(inputs, outputs, {}, {.check = check})
               : fmm.apply(inputs, outputs, {}, {.check = check});
    return {arrays[2].values(), arrays[3].values(), arrays[4].values()};
  }

  std::vector<Padded<Real>> arrays;
};

template <class Real>
void set_scene(Draw& draw, Scene& scene, Solver<Real>& solver) {
  if (solver.float_points) {
    round_to_float(scene.sources);
    if (scene.targets) round_to_float(*scene.targets);
  }
  if (scene.targets && draw.note("retargeted", draw.chance(0.5))) {
    solver.set_points(scene.sources);
    solver.set_targets(*scene.targets);
  } else {
    solver.set_points(scene.sources, scene.targets);
  }
  draw.note("points", scene.sources.size());
  draw.note("pairs", solver.m2l_pairs());
  if (!solver.fmm.levels().empty()) draw.note("order", solver.fmm.levels().back().order);
}

template <class Real>
Outcome run_case(Draw& draw, const Setting& setting, Solver<Real>& solver) {
  const Kernel& kernel = setting.kernel.kernel;
  const FmmOptions& options = setting.options;
  // Each larger root takes new operators, so a series whose operators are dear starts with the
  // largest.
  const bool dear = options.tolerance < 1e-2 || options.derivatives;
  const auto points = static_cast<int>(draw.scale(setting.least_points, setting.most_points));
  Scene scene =
      draw_scene(draw, {setting.kernel, setting.extent, setting.corner, options.period, points,
                        dear && !kernel.traits().homogeneity && solver.problem.sources.empty(),
                        !options.exclude_self});
  set_scene(draw, scene, solver);

  // Each shape costs CUDA a compilation, which is long for the stresslet's.
  const bool light = setting.kernel.inputs() <= 3;
  Problem problem = solver.problem;
  const int derivatives = draw.note("fields", draw.weighted({4, 4, light ? 1.5 : 0}));
  problem.gradient = derivatives >= 1;
  problem.hessian = derivatives == 2;
  const bool has_dipoles = draw.note("dipoles", light && draw.chance(0.15));
  const bool has_charges = !has_dipoles || draw.chance(0.5);
  const bool plain = !has_dipoles && derivatives < 2;
  const bool transposed =
      draw.note("transposed", plain && is_own_transpose(kernel) && draw.chance(0.15));
  const int nrhs =
      draw.note("nrhs", !plain || draw.chance(0.6) ? 1 : draw.between(1, setting.most_rhs));
  if (transposed && problem.targets) std::swap(problem.sources, *problem.targets);

  Values charges;
  Values dipoles;
  const auto append = [&](Values& all, int values, bool neutral) {
    Values one = draw_inputs(draw, problem.sources.size(), values, scene.pattern);
    if (neutral) neutralise(one);
    all.insert(all.end(), one.begin(), one.end());
  };
  const bool neutral =
      options.period != Point{} && kernel.traits().name == "laplace" && !options.neutralise;
  for (int rhs = 0; rhs < nrhs; ++rhs) {
    if (has_charges) append(charges, setting.kernel.inputs(), neutral);
    if (has_dipoles) append(dipoles, 3 * setting.kernel.inputs(), false);
  }

  PaddedProduct<Real> product(draw, options.host_arrays ? Device::cpu() : solver.device, charges,
                              dipoles, blank_fields(kernel, problem, charges, dipoles), nrhs);
  const Fields before = product.run(solver.fmm, transposed, false);
  const Fields fields = product.run(solver.fmm, transposed, true);
  const Fields after = product.run(solver.fmm, transposed, false);
  const ErrorEstimate measured = solver.fmm.measured_error().value_or(ErrorEstimate{});
  draw.note("measured", std::max({measured.potential, measured.gradient, measured.hessian}) /
                            options.tolerance);
  if (!solver.fmm.levels().empty()) draw.note("then", solver.fmm.levels().back().order);
  const Judgement found = judge(kernel, options, sizeof(Real) == sizeof(float), problem,
                                transposed ? conjugated(kernel, charges) : charges, dipoles,
                                transposed ? conjugated(kernel, fields) : fields);
  return {.error = found.excess,
          .reached_m2l = solver.m2l_pairs() > 0,
          .refined = draw.note("refined", before != after),
          .direct = draw.note("direct", fields != after)};
}

/// One case in 25 is large, which is one in 50 with those of M2L. It has a plan of its own.
Setting enlarged(Setting setting) {
  setting.least_points = 20'000;
  setting.most_points = 200'000;
  setting.options.leaf_size.reset();
  setting.options.near_radius /= 4;
  setting.options.exclude_self = false;
  return setting;
}

template <class Real>
Series series_of(const Device& device, const Setting& setting, bool float_points) {
  const auto kept = std::make_shared<std::optional<Solver<Real>>>();
  return [=](Draw& draw) {
    const bool large = draw.note("large", draw.chance(0.04));
    const Setting own = large ? enlarged(setting) : setting;
    std::optional<Solver<Real>> fresh;
    std::optional<Solver<Real>>& solver = large ? fresh : *kept;
    // Here, so that a refusal counts for each case. The others meet what the plan has learned.
    if (!solver || draw.note("new_plan", draw.chance(0.25))) {
      solver.emplace(device, own.kernel.kernel, own.options);
    }
    solver->device = device;
    solver->float_points = float_points;
    return run_case(draw, own, *solver);
  };
}

}  // namespace

Series fmm_series(Draw& draw, const Device& device) {
  const double extent = draw.note("extent", draw.chance(0.5) ? 1 : draw.scale(1e-2, 1e2));
  const bool periodic = draw.chance(0.1);
  const DrawnKernel kernel =
      periodic ? draw_periodic_kernel(draw, extent) : draw_kernel(draw, extent, false);
  const bool is_laplace = kernel.kernel.traits().name == "laplace";
  const bool one_set = kernel.kernel.traits().homogeneity.has_value();
  const bool is_scalar = kernel.inputs() == 1;
  const bool in_float = draw.note("float", draw.chance(0.5));

  FmmOptions options;
  options.derivatives =
      draw.note("derivatives",
                (periodic ? is_laplace : kernel.compiled || (one_set && kernel.inputs() == 3)) &&
                    draw.chance(0.2));
  // Operators take longer to build with each digit, each component and each level of their own.
  const double affordable = (is_scalar              ? 6
                             : kernel.inputs() == 2 ? 5
                             : kernel.inputs() == 3 ? 4
                                                    : 3) +
                            (one_set ? 0 : -1.5) +
                            (is_scalar && !periodic && draw.chance(0.1) ? 2 : 0) -
                            (options.derivatives ? 2 : 0);
  const double digits = std::min(std::max(affordable, 2.0), in_float ? 5.0 : 10.0);
  options.tolerance = draw.note("tolerance", draw.scale(std::pow(10, -digits), 0.03));
  options.exclude_self = !periodic && draw.chance(0.1);
  options.near_radius = draw.note("near", draw.chance(0.1) ? draw.scale(0.01, 0.1) : 0) * extent;
  options.reduced_precision = draw.note("reduced", draw.chance(0.8));
  options.host_arrays = draw.chance(0.1);
  const int most_rhs = periodic                                  ? 1
                       : is_laplace                              ? 5
                       : kernel.compiled || kernel.inputs() == 2 ? 2
                                                                 : 1;
  options.right_hand_sides = draw.between(1, most_rhs);

  // The default leaves need thousands of points for a far field.
  const double work = -std::log10(options.tolerance) + (options.derivatives ? 2 : 0);
  int most_points = is_scalar ? 4000 : 2400;
  if (draw.chance(kernel.compiled ? 0.85 : 0.95)) {
    const double least_leaf = std::min(work * work * kernel.inputs() / 6, 20.0);
    options.leaf_size = draw.note("leaf", std::llround(std::max(1.0, draw.scale(least_leaf, 40))));
    most_points = static_cast<int>(
        std::clamp<std::int64_t>(60 * *options.leaf_size, 300, is_scalar ? 1600 : 900));
  }
  if (periodic) {
    const int surely = draw.between(0, 2);
    const bool cubic = draw.chance(0.6);
    for (int axis = 0; axis < 3; ++axis) {
      const bool repeats = kernel.inputs() == 3 || axis == surely || draw.chance(0.7);
      options.period[axis] = extent * draw.note("period", !repeats ? 0
                                                          : cubic  ? 1
                                                                   : draw.scale(1, 2));
    }
    options.neutralise =
        is_laplace && std::ranges::count(options.period, 0) == 0 && draw.chance(0.5);
    options.near_radius /= 4;
    // The sums that judge these cost many times as much a pair.
    most_points = std::min(most_points, 600);
  }
  const double away = draw.chance(0.5) ? 0 : 10 * extent * uniform(draw.random);
  const Setting setting{kernel,          options,     extent,  {away, -away, 0},
                        most_points / 4, most_points, most_rhs};
  const bool float_points = draw.note("float_points", draw.chance(in_float ? 0.5 : 0.1));
  return in_float ? series_of<float>(device, setting, float_points)
                  : series_of<double>(device, setting, float_points);
}

}  // namespace farfold::test
