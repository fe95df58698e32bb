// Steps a Plummer sphere by leapfrog, with forces from the FMM and then from direct sums, and
// compares how well the two keep its energy. Units: G = total mass = scale radius = 1.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <exception>
#include <farfold/farfold.hpp>
#include <random>
#include <vector>

#include "shared_vector.hpp"

namespace {

using Vector = std::array<double, 3>;

constexpr int body_count = 8000;
constexpr int steps = 16;
constexpr double time_step = 1.0 / 16;
constexpr double softening = 0.05;
constexpr double tolerance = 1e-5;

struct Bodies {
  SharedVector<Vector> position;
  std::vector<Vector> velocity;
  SharedVector<double> mass;
  /// The sum of mass / distance: minus the gravitational potential.
  SharedVector<double> potential = SharedVector<double>(body_count);
  /// Its gradient.
  SharedVector<Vector> acceleration = SharedVector<Vector>(body_count);

  farfold::Outputs<double> fields() { return {.potential = potential, .gradient = acceleration}; }
};

/// In equilibrium, and cut at about 100 scale radii.
Bodies plummer_sphere() {
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): runs repeat
  std::uniform_real_distribution<double> uniform;
  std::normal_distribution<double> normal;
  const auto of_length = [&](double length) {
    const Vector v{normal(random), normal(random), normal(random)};
    const double scale = length / std::hypot(v[0], v[1], v[2]);
    return Vector{scale * v[0], scale * v[1], scale * v[2]};
  };
  Bodies bodies;
  for (int i = 0; i < body_count; ++i) {
    // The mass within r is s^3, where s = r / sqrt(1 + r^2).
    const double s = std::cbrt(0.99985 * uniform(random));
    const double radius = s / std::sqrt(1 - s * s);
    // The share q of the escape speed has the density q^2 (1 - q^2)^3.5, which stays under 0.1.
    double q = uniform(random);
    while (0.1 * uniform(random) > q * q * std::pow(1 - q * q, 3.5)) q = uniform(random);
    bodies.position.push_back(of_length(radius));
    bodies.velocity.push_back(of_length(q * std::sqrt(2 / std::hypot(1, radius))));
    bodies.mass.push_back(1.0 / body_count);
  }
  return bodies;
}

double energy(const Bodies& bodies) {
  double sum = 0;
  for (int i = 0; i < body_count; ++i) {
    const auto [x, y, z] = bodies.velocity[i];
    sum += bodies.mass[i] * (x * x + y * y + z * z - bodies.potential[i]) / 2;
  }
  return sum;
}

void advance(auto& values, const auto& rates, double time) {
  for (int i = 0; i < body_count; ++i) {
    for (int axis = 0; axis < 3; ++axis) values[i][axis] += time * rates[i][axis];
  }
}

/// The largest relative change of the energy. `update` sets the fields from the positions.
double drift(const auto& update) {
  Bodies bodies = plummer_sphere();
  update(bodies);
  const double initial = energy(bodies);
  double largest = 0;
  for (int step = 0; step < steps; ++step) {
    advance(bodies.velocity, bodies.acceleration, time_step / 2);
    advance(bodies.position, bodies.velocity, time_step);
    update(bodies);
    advance(bodies.velocity, bodies.acceleration, time_step / 2);
    largest = std::max(std::abs(energy(bodies) / initial - 1), largest);
  }
  return largest;
}

}  // namespace

int main() try {
  using namespace farfold;
  const Device device = best_device();
  const Kernel kernel = Kernel::plummer(softening);

  // A softened kernel is finite at distance zero, so each body's own term has to be dropped.
  Fmm<double> fmm(device, kernel, {.tolerance = tolerance, .exclude_self = true});
  const double by_fmm = drift([&](Bodies& bodies) {
    fmm.set_points(bodies.position);  // reuses the memory and the operators of the step before
    fmm.apply({.charges = bodies.mass}, bodies.fields());
    wait_for_device();
  });
  const double by_direct_sum = drift([&](Bodies& bodies) {
    direct_sum(device, kernel, bodies.position, {.charges = bodies.mass}, bodies.fields(),
               {.exclude_self = true});
  });

  double far_pairs = 0;
  for (const LevelReport& level : fmm.levels()) far_pairs += static_cast<double>(level.pairs);
  std::printf("%d bodies on %s, %d steps; M2L has %.0f pairs of cells\n", body_count,
              device.name().c_str(), steps, far_pairs);
  std::printf("energy drift: %.3e by the FMM, %.3e by direct sums\n", by_fmm, by_direct_sum);
  return far_pairs > 0 && by_fmm <= 2 * by_direct_sum ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
