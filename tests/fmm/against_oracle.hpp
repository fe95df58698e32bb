#pragma once

// What a solver is expected to share with `sum_exactly`.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "fmm/oracle.hpp"

namespace farfold::test {

/// The oracle is slow, so it judges only so many targets.
inline constexpr std::size_t sample_count = 64;

/// [derivatives, of which a dipole is one]: errors over the tolerance, in a cube at low orders.
using Growth = std::array<double, 4>;
inline constexpr Growth unchecked_growth = {1, 20, 100, 500};
/// A check holds all targets to the tolerance, and the oracle sees only some.
inline constexpr Growth usual_growth = {1, 2, 2, 2};
inline constexpr Growth growth_with_derivatives = {1, 1, 2, 2};

template <class T>
std::vector<T> part(const std::vector<T>& all, std::size_t index, std::size_t size) {
  return {all.begin() + index * size, all.begin() + (index + 1) * size};
}

/// Random charges and dipoles.
struct Strengths {
  Strengths(std::size_t points, int components)
      : charges(signed_charges(points * components)),
        dipoles(signed_charges(3 * points * components, 3)) {}

  Values charges, dipoles;
};

/// `fields` may go on beyond the targets of `exact`.
inline void expect_within(const Fields& fields, const Fields& exact, double tolerance,
                          const Growth& growth, int derivatives = 0) {
  for (const auto field : {&Fields::potential, &Fields::gradient, &Fields::hessian}) {
    const double bound = tolerance * growth[derivatives++];
    if ((fields.*field).empty()) continue;
    EXPECT_LE(relative_error(part(fields.*field, 0, (exact.*field).size()), exact.*field), bound)
        << "with " << derivatives - 1 << " derivatives";
  }
}

/// Compares one direction with the oracle, for charges and for dipoles.
template <class Real>
void expect_oracle(Solver<Real>& solver, const Physics& physics, const Growth& growth,
                   bool transposed = false) {
  SCOPED_TRACE(transposed ? "transposed" : "forward");
  const Physics directed = transposed ? physics.transposed() : physics;
  const Points& from = transposed ? solver.problem.receivers() : solver.problem.sources;
  const Points& to = transposed ? solver.problem.sources : solver.problem.receivers();
  const auto [charges, dipoles] = Strengths(from.size(), directed.sources);
  const ExactFields exact =
      sum_exactly(directed, from, part(to, 0, sample_count), charges, dipoles);
  solver.problem.gradient = solver.problem.hessian = true;
  expect_within(solver.product(charges, {}, transposed), exact.of_charges, solver.tolerance,
                growth);
  SCOPED_TRACE("dipoles");
  expect_within(solver.product({}, dipoles, transposed), exact.of_dipoles, solver.tolerance, growth,
                1);
  EXPECT_GT(solver.m2l_pairs(), 0);
}

/// Potentials at all targets, for charges of random sign and of one.
template <class Real>
void expect_potentials(Solver<Real>& solver, const Physics& physics) {
  solver.problem.gradient = solver.problem.hessian = false;
  Values charges = signed_charges(solver.problem.sources.size() * physics.sources);
  const Values first = sum_exactly(physics, solver.problem.sources,
                                   part(solver.problem.receivers(), 0, 8), charges, {})
                           .of_charges.potential;
  EXPECT_LT(relative_error(part(solver.exact(charges).potential, 0, first.size()), first), 1e-12);
  solver.expect_accurate(charges);
  for (double& charge : charges) charge = std::abs(charge);
  solver.expect_accurate(charges);
  EXPECT_GT(solver.m2l_pairs(), 0);
}

}  // namespace farfold::test
