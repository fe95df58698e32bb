#include "load/scenes.hpp"

#include <Eigen/LU>
#include <algorithm>

namespace farfold::test {
namespace {

Point direction(Draw& draw) {
  std::normal_distribution<double> normal;
  const Point d{normal(draw.random), normal(draw.random), normal(draw.random)};
  return moved({d}, 1 / std::hypot(d[0], d[1], d[2]))[0];
}

/// Up to three clouds in the unit cube, with `target_share` as many targets in the same clouds.
Scene draw_clouds(Draw& draw, int count, bool widest, double target_share) {
  const int clouds = 1 + draw.weighted({3, 2, 1});
  Points sources;
  Points targets;
  for (int cloud = 0; cloud < clouds; ++cloud) {
    const Shape shape = all_shapes[draw.between(0, all_shapes.size() - 1)];
    const double size = cloud == 0 ? draw.scale(widest ? 1 : 0.7, 1) : draw.scale(0.05, 1);
    draw.note(name_of(shape).c_str(), size);
    Point shift{};
    for (double& x : shift) x = (1 - size) * (uniform(draw.random) + 1) / 2;
    const auto fill = [&](double share) {
      const int points = std::max(static_cast<int>(share * count / clouds), 8);
      return moved(make_points(shape, points, draw.random()), size, shift);
    };
    sources = joined(sources, fill(1));
    if (target_share != 0) targets = joined(targets, fill(target_share));
  }
  return {sources, target_share != 0 ? std::optional(targets) : std::nullopt, {}};
}

/// Replaces each point with a neutral molecule: a bent one, or a row of binomial charges, whose low
/// moments vanish.
void make_molecules(Draw& draw, Scene& scene, int atoms, bool bent) {
  const double bond = draw.note("bond", draw.scale(0.02, 0.3)) /
                      std::cbrt(static_cast<double>(scene.sources.size()));
  Points points;
  for (const Point& centre : scene.sources) {
    const Point axis = direction(draw);
    double binomial = 1;
    for (int atom = 0; atom < atoms; ++atom) {
      const Point step = bent ? direction(draw) : axis;
      points.push_back(moved({step}, bond * (bent ? atom % 2 == 0 : atom), centre)[0]);
      scene.pattern.push_back(binomial);
      binomial *= -static_cast<double>(atoms - 1 - atom) / (atom + 1);
    }
  }
  scene.sources = std::move(points);
}

/// Rock salt, which fills a periodic box.
void make_crystal(Draw& draw, Scene& scene, const Stage& stage, int count) {
  const int side = std::max(2 * static_cast<int>(std::lround(std::cbrt(count) / 2)), 4);
  const double jitter = draw.note("jitter", draw.chance(0.5) ? 0 : draw.scale(1e-4, 0.1));
  scene.sources = lattice(side - 1, side - 1, side - 1);
  for (Point& point : scene.sources) {
    scene.pattern.push_back(std::fmod(point[0] + point[1] + point[2], 2) == 0 ? 1 : -1);
    for (int axis = 0; axis < 3; ++axis) {
      const double length = stage.period[axis] == 0 ? 1 : stage.period[axis] / stage.extent;
      point[axis] = (point[axis] + jitter * uniform(draw.random)) * length / side;
    }
  }
}

/// The weights that interpolate a smooth function at the sources, with a slight ridge.
Values fitted_weights(Draw& draw, const Stage& stage, const Points& points) {
  const auto count = std::ssize(points);
  Eigen::MatrixXd system(count, count);
  Eigen::VectorXd heights(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    heights[i] = std::sin(3 * points[i][0] + 2 * points[i][1]) + points[i][2];
    for (Eigen::Index j = 0; j < count; ++j) {
      const Point r = moved(moved({points[j]}, -1, points[i]), stage.extent)[0];
      const double value = stage.kernel.kernel(r[0], r[1], r[2]);
      system(i, j) = std::isfinite(value) ? value : 0;
    }
  }
  system.diagonal().array() +=
      draw.note("ridge", draw.scale(1e-9, 1e-3)) * std::max(system.cwiseAbs().maxCoeff(), 1e-30);
  Eigen::VectorXd weights = system.partialPivLu().solve(heights);
  weights /= weights.cwiseAbs().maxCoeff();
  return {weights.begin(), weights.end()};
}

/// Moves the targets away from the sources, or into a shell of them.
void detach_targets(Draw& draw, Scene& scene, Points& targets) {
  const int kind = draw.weighted({2, 2, 1.5, 1});
  const char* const names[] = {"beside", "distant", "enclosed", "outliers"};
  const double length = draw.note(names[kind], kind == 0   ? draw.scale(1.05, 1.6)
                                               : kind == 2 ? draw.scale(0.02, 0.4)
                                                           : draw.scale(2, 30));
  if (kind == 0) {
    Point shift{};
    shift[draw.between(0, 2)] = length;
    targets = moved(targets, 1, shift);
  } else if (kind == 1) {
    targets = moved(targets, draw.scale(0.1, 1), moved({direction(draw)}, length)[0]);
  } else if (kind == 2) {
    // Molecules stay together.
    for (Point& point : scene.sources) {
      const Point from = moved({point}, 1, {-0.5013, -0.4991, -0.5007})[0];
      point = moved({from}, 0.5 / std::hypot(from[0], from[1], from[2]), {0.5, 0.5, 0.5})[0];
    }
    const double low = (1 - length) / 2;
    targets = moved(targets, length, {low, low, low});
  } else {
    for (int i = draw.between(1, 5); i > 0; --i)
      targets.push_back(moved({direction(draw)}, length)[0]);
  }
}

}  // namespace

Scene draw_scene(Draw& draw, const Stage& stage) {
  constexpr int most_fitted = 500;
  const bool can_fit = stage.kernel.inputs() == 1 && stage.points < 10'000;
  const int kind = draw.weighted({5, 1.5, 0.5, 1.5, can_fit ? 1.5 : 0});
  draw.note("scene", std::array{"clouds", "molecules", "multipoles", "crystal", "fitted"}[kind]);
  const int atoms = kind == 1 ? 3 : kind == 2 ? draw.between(2, 5) : 1;
  const int count = kind == 4 ? std::min(stage.points, most_fitted) : stage.points / atoms;
  const bool apart = stage.separate_targets && draw.chance(0.5);
  Scene scene =
      draw_clouds(draw, count, stage.widest, apart ? draw.scale(0.3, 1) * stage.points / count : 0);
  if (kind == 0 && draw.chance(0.1)) {
    scene.sources.insert(scene.sources.end(), 5, Point(scene.sources.front()));
  }
  if (atoms > 1) make_molecules(draw, scene, atoms, kind == 1);
  if (kind == 3) make_crystal(draw, scene, stage, count);
  if (scene.targets && stage.period == Point{} && draw.chance(0.6)) {
    detach_targets(draw, scene, *scene.targets);
  }
  if (kind == 4) scene.pattern = fitted_weights(draw, stage, scene.sources);
  scene.sources = moved(scene.sources, stage.extent, stage.corner);
  if (scene.targets) scene.targets = moved(*scene.targets, stage.extent, stage.corner);
  return scene;
}

Values draw_inputs(Draw& draw, std::size_t points, int inputs, const Values& pattern) {
  const int kind = draw.weighted({3, 3, 1.5, 1.5, pattern.size() == points ? 25.0 : 0});
  draw.note("inputs", std::array{"signed", "one_sign", "spiky", "lone", "pattern"}[kind]);
  const double unit = std::ldexp(1, draw.between(-20, 20));
  const Values mix = signed_charges(inputs, draw.random());
  const std::size_t lone = draw.random() % points;
  Values values = signed_charges(points * inputs, draw.random());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (kind == 1) values[i] = std::abs(values[i]);
    if (kind == 2) values[i] = std::pow(values[i], 101) * (i % 7 == 0 ? 1 : 0x1p-20);
    if (kind == 3 && i / inputs != lone) values[i] = 0;
    if (kind == 4) values[i] = pattern[i / inputs] * mix[i % inputs];
    // Through memory, as GCC 12 may drop a vectorised conversion to float and back.
    const volatile auto rounded = static_cast<float>(unit * values[i]);
    values[i] = rounded;
  }
  return values;
}

}  // namespace farfold::test
