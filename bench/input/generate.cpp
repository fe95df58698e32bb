#include <cmath>
#include <numbers>

#include "input/points.hpp"
#include "machine/host.hpp"
#include "random.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

using Position = std::array<double, 3>;

Position in_cube(Random& random) { return {random.unit(), random.unit(), random.unit()}; }

Position on_sphere(Random& random) {
  const double z = random.symmetric();
  const double angle = std::numbers::pi * random.symmetric();
  const double ring = std::sqrt(1 - z * z);
  return {ring * std::cos(angle), ring * std::sin(angle), z};
}

/// The mass within r is s^3, where s = r / sqrt(1 + r^2).
Position in_plummer(Random& random) {
  constexpr double cut = 100;
  const double s = std::cbrt(random.unit()) * cut / std::sqrt(1 + cut * cut);
  const double radius = s / std::sqrt(1 - s * s);
  const auto [x, y, z] = on_sphere(random);
  return {radius * x, radius * y, radius * z};
}

auto sampler(std::string_view distribution) -> Position (*)(Random&) {
  if (distribution == "cube") return in_cube;
  if (distribution == "sphere") return on_sphere;
  if (distribution == "plummer") return in_plummer;
  refuse("--distribution: ", distribution, " is not cube, sphere or plummer");
}

}  // namespace

Points generate_points(std::string_view distribution, std::int64_t count) {
  const auto draw = sampler(distribution);
  const bool equal_masses = distribution == "plummer";
  require_host_memory(count * (sizeof(Position) + sizeof(double)), "the points");
  Points points;
  points.positions.resize(count);
  points.charges.resize(count);
#pragma omp parallel for
  for (std::int64_t i = 0; i < count; ++i) {
    Random random(i);
    points.positions[i] = draw(random);
    points.charges[i] = equal_masses ? 1 / static_cast<double>(count) : random.symmetric();
  }
  return points;
}

}  // namespace farfold::bench
