#pragma once

// Seeded random choices, and what M2L's and the FMM's random cases have in common.

#include <cmath>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "farfold/farfold.hpp"
#include "support/charges.hpp"

namespace farfold::test {

/// Makes choices, and keeps a note of them for the report of a miss.
class Draw {
 public:
  explicit Draw(std::uint64_t seed) : random(seed) {}

  bool chance(double share) { return std::bernoulli_distribution(share)(random); }
  int between(int least, int most) { return std::uniform_int_distribution(least, most)(random); }
  /// Its logarithm is uniform.
  double scale(double least, double most) {
    return least * std::pow(most / least, (uniform(random) + 1) / 2);
  }
  /// The index of one of the weights.
  int weighted(std::initializer_list<double> weights) {
    return std::discrete_distribution(weights)(random);
  }

  template <class T>
  T note(const char* name, T value) {
    notes << ' ' << name << '=' << value;
    return value;
  }

  Random random;
  std::ostringstream notes;
};

struct DrawnKernel {
  Kernel kernel;
  /// Whether CUDA has its direct interaction, with gradients, without a compilation at run time.
  bool compiled = false;
  bool anisotropic = false;

  /// Reals at a source, and at a target.
  [[nodiscard]] int inputs() const { return kernel.source_components() * parts(); }
  [[nodiscard]] int outputs() const { return kernel.target_components() * parts(); }
  [[nodiscard]] int parts() const { return kernel.is_complex() ? 2 : 1; }
};

/// A built-in kernel, with lengths from a fiftieth of `extent` up to all of it. `plain` allows
/// callables without symmetry too.
DrawnKernel draw_kernel(Draw& draw, double extent, bool plain);

/// One that can have a period of about `extent`. The images of all but `laplace` and `stokeslet`
/// fade within two periods.
DrawnKernel draw_periodic_kernel(Draw& draw, double extent);

struct Outcome {
  /// Over the tolerance.
  double error = 0;
  bool reached_m2l = false;
  bool refined = false;
  /// The call ended in direct sums, or in a dense method.
  bool direct = false;
};

/// Runs one more case. Those of a series share their operators or their plan, which are dear.
using Series = std::function<Outcome(Draw&)>;

Series m2l_series(Draw& draw, const Device& device);
/// A simulation has cells that change, exclusions, softening and the virial.
Series fmm_series(Draw& draw, const Device& device, bool simulation);

}  // namespace farfold::test
