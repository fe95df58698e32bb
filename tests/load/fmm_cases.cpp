// Random FMM plans and points, against direct sums on the CPU.

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <optional>

#include "fmm/promise.hpp"
#include "load/padded.hpp"
#include "load/scenes.hpp"
#include "load/simulations.hpp"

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
  /// The first cell of a simulation, which may be open along all axes.
  std::optional<DrawnCell> cell;
  double most_elongation;
};

template <class Real>
struct Plan : Solver<Real> {
  Plan(const Device& on, const Setting& setting)
      : Solver<Real>(on, setting.kernel.kernel, setting.options), cell(setting.cell) {}

  std::optional<DrawnCell> cell;
  PairRules rules;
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
                const Values& given_dipoles, const Fields& blank, bool virial, int nrhs) {
    for (const Values* values :
         {&given_charges, &given_dipoles, &blank.potential, &blank.gradient, &blank.hessian}) {
      const int gap = values->empty() || draw.chance(0.5) ? 0 : 6 * draw.between(1, 3);
      arrays.emplace_back(home, *values, nrhs, gap);
    }
    arrays.emplace_back(home, Values(virial ? 9 * nrhs : 0, NAN), nrhs,
                        virial ? 9 * draw.between(0, 1) : 0);
  }

  Fields run(Fmm<Real>& fmm, bool transposed, bool check) {
    const Inputs<Real> inputs{arrays[0].view(), arrays[1].template view<std::array<Real, 3>>()};
    const Outputs<Real> outputs{arrays[2].view(), arrays[3].template view<std::array<Real, 3>>(),
                                arrays[4].template view<std::array<Real, 6>>(),
                                arrays[5].template view<std::array<Real, 9>>()};
    transposed ? fmm.apply_transposed(inputs, outputs, {}, {.check = check})
               : fmm.apply(inputs, outputs, {}, {.check = check});
    return {arrays[2].values(), arrays[3].values(), arrays[4].values()};
  }

  [[nodiscard]] Values virials() const { return arrays[5].values(); }

  std::vector<Padded<Real>> arrays;
};

template <class Real>
void set_scene(Draw& draw, const Scene& scene, Solver<Real>& solver) {
  if (scene.targets && draw.note("retargeted", draw.chance(0.5))) {
    solver.set_points(scene.sources);
    solver.set_targets(*scene.targets);
  } else {
    solver.set_points(scene.sources, scene.targets);
  }
}

/// Mostly gives the plan another cell.
template <class Real>
void change_cell(Draw& draw, const Setting& setting, Plan<Real>& plan) {
  const int kind = plan.cell->period == Period() ? 0 : draw.weighted({1, 2, 2});
  draw.note("set_period", std::array{"no", "strained", "new"}[kind]);
  if (kind == 0) return;
  const DrawnCell cell =
      kind == 1 ? strained(draw, *setting.cell)
                : draw_cell(draw, setting.extent, plan.cell->repeats, setting.most_elongation);
  plan.fmm.set_period(cell.period);
  plan.cell = cell;
}

/// `set_scene` with exclusions and softening. Points in double may be handed over in other images.
template <class Real, class Coordinate>
void set_simulation(Draw& draw, const Setting& setting, const Scene& scene, Plan<Real>& plan) {
  const auto place = [&](const Points& points) {
    const bool scatters = draw.note("scattered", !plan.float_points && draw.chance(0.3));
    std::vector<std::array<Coordinate, 3>> given(points.size());
    auto next = given.begin();
    for (const Point& point : scatters ? scattered(draw, *plan.cell, points) : points)
      std::ranges::copy(point, next++->begin());
    return copy_to(plan.device, given);
  };
  PairRules& rules = plan.rules = {};
  DrawnExclusions excluded{{}, {0}};
  if (!scene.targets && draw.chance(0.5))
    excluded = draw_exclusions(draw, scene.sources, *plan.cell, rules);
  draw.note("excluded", excluded.pairs.size());
  if (plan.kernel.traits().name == "laplace" && !setting.kernel.anisotropic && draw.chance(0.5)) {
    rules.source_radii = draw_radii(draw, scene.sources.size(), *plan.cell);
    if (!scene.targets) rules.target_radii = rules.source_radii;
  }

  const auto exclude = [&] {
    const auto pairs = copy_to(plan.device, excluded.pairs);
    excluded.scales.size() == 1 ? plan.fmm.set_exclusions(pairs, excluded.scales[0])
                                : plan.fmm.set_exclusions(pairs, excluded.scales);
  };
  const auto set_points = [&] {
    const auto radii = copy_to(plan.device, converted<Coordinate>(rules.source_radii));
    const auto sources = place(scene.sources);
    const bool retargeted = scene.targets && draw.note("retargeted", draw.chance(0.5));
    if (!scene.targets || retargeted) plan.fmm.set_points(sources, Softening(radii));
    if (retargeted) plan.fmm.set_targets(place(*scene.targets));
    if (scene.targets && !retargeted)
      plan.fmm.set_points(sources, place(*scene.targets), Softening(radii));
  };
  // Neither the old exclusions and the new points, nor the reverse, need suit each other.
  plan.fmm.set_exclusions({});
  set_points();
  exclude();
  if (draw.note("kept", draw.chance(0.5))) set_points();
  plan.problem.sources = scene.sources;
  plan.problem.targets = scene.targets;
}

template <class Real>
Outcome run_case(Draw& draw, const Setting& setting, Plan<Real>& solver) {
  const Kernel& kernel = setting.kernel.kernel;
  FmmOptions options = setting.options;
  Stage stage{setting.kernel, setting.extent, setting.corner, {}, 0, false, !options.exclude_self};
  if (solver.cell) {
    change_cell(draw, setting, solver);
    options.period = solver.cell->period;
    stage.corner = {};
    for (int a = 0; a < 3; ++a) stage.period[a] = solver.cell->repeats[a] ? setting.extent : 0;
    stage.separate_targets = stage.separate_targets && draw.chance(0.4);
  } else {
    stage.period = options.period;
  }
  // Each larger root takes new operators, so a series whose operators are dear starts with the
  // largest.
  const bool dear = options.tolerance < 1e-2 || options.derivatives;
  stage.points = static_cast<int>(draw.scale(setting.least_points, setting.most_points));
  stage.widest = dear && !kernel.traits().homogeneity && solver.problem.sources.empty() &&
                 options.period.is_lengths();
  Scene scene = draw_scene(draw, stage);
  for (Points* points : {&scene.sources, scene.targets ? &*scene.targets : nullptr}) {
    if (points == nullptr) continue;
    if (solver.cell) *points = moved(solver.cell->filled(*points), 1, setting.corner);
    if (solver.float_points) round_to_float(*points);
  }
  if (!solver.cell) {
    set_scene(draw, scene, solver);
  } else {
    (solver.float_points ? set_simulation<Real, float>
                         : set_simulation<Real, double>)(draw, setting, scene, solver);
  }
  draw.note("points", scene.sources.size());
  draw.note("pairs", solver.m2l_pairs());
  if (!solver.fmm.levels().empty()) draw.note("order", solver.fmm.levels().back().order);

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
  PairRules rules = solver.rules;
  if (transposed && problem.targets) {
    std::swap(problem.sources, *problem.targets);
    std::swap(rules.source_radii, rules.target_radii);
  }
  // Its exact sum takes all pairs.
  const bool virial = draw.note("virial", solver.cell && setting.kernel.inputs() == 1 &&
                                              !has_dipoles && !transposed && !problem.targets &&
                                              problem.sources.size() < 10'000 && draw.chance(0.5));

  Values charges;
  Values dipoles;
  const auto append = [&](Values& all, int values, bool neutral) {
    Values one = draw_inputs(draw, problem.sources.size(), values, scene.pattern);
    if (neutral) neutralise(one);
    all.insert(all.end(), one.begin(), one.end());
  };
  const bool neutral =
      options.period != Period() && kernel.traits().name == "laplace" && !options.neutralise;
  for (int rhs = 0; rhs < nrhs; ++rhs) {
    if (has_charges) append(charges, setting.kernel.inputs(), neutral);
    if (has_dipoles) append(dipoles, 3 * setting.kernel.inputs(), false);
  }

  PaddedProduct<Real> product(draw, options.host_arrays ? Device::cpu() : solver.device, charges,
                              dipoles, blank_fields(kernel, problem, charges, dipoles), virial,
                              nrhs);
  const Fields before = product.run(solver.fmm, transposed, false);
  const Fields fields = product.run(solver.fmm, transposed, true);
  const Values virials = product.virials();
  const Fields after = product.run(solver.fmm, transposed, false);
  const ErrorEstimate measured = solver.fmm.measured_error().value_or(ErrorEstimate{});
  draw.note("measured", std::max({measured.potential, measured.gradient, measured.hessian}) /
                            options.tolerance);
  if (!solver.fmm.levels().empty()) draw.note("then", solver.fmm.levels().back().order);
  const Judgement found = judge(kernel, options, sizeof(Real) == sizeof(float), problem, rules,
                                transposed ? conjugated(kernel, charges) : charges, dipoles,
                                transposed ? conjugated(kernel, fields) : fields, virials);
  if (virial) draw.note("virial_excess", found.virial);
  return {.error = virial && virials.empty() ? INFINITY : std::max(found.excess, found.virial),
          .reached_m2l = solver.m2l_pairs() > 0,
          .refined = draw.note("refined", before != after),
          .direct = draw.note("direct", fields != after)};
}

/// One case in 25 is large, which is one in 50 with those of M2L. It has a plan of its own.
Setting enlarged(Setting setting) {
  setting.least_points = 20'000;
  setting.most_points = setting.cell ? 50'000 : 200'000;
  setting.options.leaf_size.reset();
  setting.options.near_radius /= 4;
  setting.options.exclude_self = false;
  return setting;
}

template <class Real>
Series series_of(const Device& device, const Setting& setting, bool float_points) {
  const auto kept = std::make_shared<std::optional<Plan<Real>>>();
  // The sums over a decaying kernel's images would take too long.
  const bool can_enlarge =
      setting.options.period.is_lengths() || setting.kernel.kernel.traits().homogeneity;
  return [=](Draw& draw) {
    const bool large = draw.note("large", draw.chance(0.04) && can_enlarge);
    const Setting own = large ? enlarged(setting) : setting;
    std::optional<Plan<Real>> fresh;
    std::optional<Plan<Real>>& solver = large ? fresh : *kept;
    // Here, so that a refusal counts for each case. The others meet what the plan has learned.
    if (!solver || draw.note("new_plan", draw.chance(0.25))) {
      solver.emplace(device, own);
    }
    solver->device = device;
    solver->float_points = float_points;
    return run_case(draw, own, *solver);
  };
}

}  // namespace

Series fmm_series(Draw& draw, const Device& device, bool simulation) {
  const double extent = draw.note("extent", draw.chance(0.5) ? 1 : draw.scale(1e-2, 1e2));
  const bool periodic = draw.chance(simulation ? 0.7 : 0.1);
  const DrawnKernel kernel = simulation && draw.note("laplace", draw.chance(0.5))
                                 ? DrawnKernel{Kernel::laplace(), true}
                             : periodic ? draw_periodic_kernel(draw, extent)
                                        : draw_kernel(draw, extent, false);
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
  const int most_rhs = periodic     ? (simulation && is_laplace ? 2 : 1)
                       : is_laplace ? 5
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
  std::array<bool, 3> repeats{};
  if (periodic) {
    const int surely = draw.between(0, 2);
    const bool cubic = draw.chance(0.6);
    for (int axis = 0; axis < 3; ++axis) {
      repeats[axis] = kernel.inputs() == 3 || axis == surely || draw.chance(0.7);
      options.period[axis] = extent * draw.note("period", !repeats[axis] ? 0
                                                          : cubic        ? 1
                                                                         : draw.scale(1, 2));
    }
    options.neutralise = is_laplace && std::ranges::count(repeats, false) == 0 && draw.chance(0.5);
    options.near_radius /= 4;
    // The sums that judge these cost many times as much a pair.
    most_points = std::min(most_points, simulation ? 400 : 600);
  }
  // Likewise in long cells, for a wire and for kernels that decay.
  const auto periods = std::ranges::count(repeats, true);
  const double most_elongation = !one_set ? 8 : std::array{1.0, 30.0, 300.0, 1e4}[periods];
  std::optional<DrawnCell> cell;
  if (simulation) {
    cell = periodic ? draw_cell(draw, extent, repeats, most_elongation)
                    : DrawnCell{Period(extent, extent, extent).vectors(), repeats, extent, {}};
    options.period = cell->period;
  }
  const double away = draw.chance(0.5) ? 0 : 10 * extent * uniform(draw.random);
  const Setting setting{kernel,      options,  extent, {away, -away, 0}, most_points / 4,
                        most_points, most_rhs, cell,   most_elongation};
  const bool float_points = draw.note("float_points", draw.chance(in_float ? 0.5 : 0.1));
  return in_float ? series_of<float>(device, setting, float_points)
                  : series_of<double>(device, setting, float_points);
}

}  // namespace farfold::test
