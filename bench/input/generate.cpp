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

template <class Real>
void generate_points(std::string_view distribution, std::span<std::array<Real, 3>> positions,
                     std::span<Real> charges, std::int64_t first, std::int64_t total) {
  const auto draw = sampler(distribution);
  const bool equal_masses = distribution == "plummer";
  const std::int64_t count = std::ssize(positions);
#pragma omp parallel for
  for (std::int64_t i = 0; i < count; ++i) {
    Random random(first + i);
    const auto [x, y, z] = draw(random);
    positions[i] = {static_cast<Real>(x), static_cast<Real>(y), static_cast<Real>(z)};
    charges[i] =
        static_cast<Real>(equal_masses ? 1 / static_cast<double>(total) : random.symmetric());
  }
}

template void generate_points(std::string_view, std::span<std::array<float, 3>>, std::span<float>,
                              std::int64_t, std::int64_t);
template void generate_points(std::string_view, std::span<Position>, std::span<double>,
                              std::int64_t, std::int64_t);

Points generate_points(std::string_view distribution, std::int64_t count) {
  require_host_memory(count * (sizeof(Position) + sizeof(double)), "the points");
  Points points{std::vector<Position>(count), std::vector<double>(count), {}};
  generate_points<double>(distribution, points.positions, points.charges, 0, count);
  return points;
}

}  // namespace farfold::bench
