#include "equations.hpp"

#include <cmath>
#include <numbers>
#include <vector>

namespace farfold::fmm3d {
namespace {

constexpr double over_4_pi = 1 / (4 * std::numbers::pi);

using Index = std::int64_t;
using Vector = std::array<Formula, 3>;

/// A Green's function from `entry(r, |r|, row, column)`.
template <class Entry>
Green::Formulas entries(int rows, int columns, Entry entry) {
  return [=](const Formula& x, const Formula& y, const Formula& z) {
    const Formula distance = sqrt(x * x + y * y + z * z);
    std::vector<std::vector<Formula>> matrix(rows);
    for (int i = 0; i < rows * columns; ++i) {
      matrix[i / columns].push_back(entry(Vector{x, y, z}, distance, i / columns, i % columns));
    }
    return FormulaMatrix(matrix);
  };
}

Green laplace() {
  return {entries(1, 1, [](const Vector&, const Formula& r, int, int) { return 1 / r; }), "laplace",
          Kernel::laplace};
}

/// farfold's own takes no wave that grows.
Green helmholtz(Complex zk) {
  if (!std::isfinite(std::abs(zk))) throw Error(ErrorCode::invalid_argument, "zk is not finite");
  const auto wave = [zk](const Vector&, const Formula& r, int, int) {
    return exp(Complex(0, 1) * Formula::parameter(zk) * r) / r;
  };
  Green green{entries(1, 1, wave), "helmholtz"};
  if (zk.imag() >= 0) green.built_in = [zk] { return Kernel::helmholtz(zk); };
  return green;
}

Green stokeslet() {
  const auto entry = [](const Vector& x, const Formula& r, int i, int j) {
    return (i == j ? 1 : 0) / r + x[i] * x[j] / pow(r, 3);
  };
  return {entries(3, 3, entry), "stokeslet", Kernel::stokeslet};
}

Green stresslet() {
  const auto entry = [](const Vector& x, const Formula& r, int i, int jk) {
    return -6 * x[i] * x[jk / 3] * x[jk % 3] / pow(r, 5);
  };
  return {entries(3, 9, entry), "stresslet", Kernel::stresslet};
}

/// The stokeslet's.
Green pressure() {
  return {
      entries(1, 3,
              [](const Vector& x, const Formula& r, int, int j) { return 2 * x[j] / pow(r, 3); }),
      "pressure"};
}

template <class T>
Values<T> gather(const Sums& sums, const T* first, int width) {
  if (first == nullptr) return {};
  const Array given = sums.array(first, width);
  Values<T> values(sums.nd(), sums.count(At::sources), width);
  sums.each(At::sources, [&](Index d, Index point) {
    for (int i = 0; i < width; ++i) values(d, point, i) = given(d, point, i);
  });
  return values;
}

/// Adds `value(density, point, i)` to an array, unless that is left out.
template <class T, class Value>
void add(const Sums& sums, At at, T* first, int width, const Value& value) {
  if (first == nullptr) return;
  const Array results = sums.array(first, width);
  sums.each(at, [&](Index d, Index point) {
    for (int i = 0; i < width; ++i) results(d, point, i) += value(d, point, i);
  });
}

template <class T>
void add_scalar(const Sums& sums, const Green& green, At at, Strengths<T> given,
                Potentials<T> results) {
  const int derivatives = results.hess ? 2 : results.grad ? 1 : results.pot ? 0 : -1;
  if (derivatives < 0 || (given.charge == nullptr && given.dipvec == nullptr)) return;
  Values<T> charges = gather(sums, given.charge, 1);
  Values<T> dipoles = gather(sums, given.dipvec, 3);
  const auto fields = sums.run(green, at, charges, dipoles, derivatives);
  const auto scaled = [&](int field) {
    return
        [&, field](Index d, Index point, int i) { return over_4_pi * fields[field](d, point, i); };
  };
  add(sums, at, results.pot, 1, scaled(0));
  add(sums, at, results.grad, 3, scaled(1));
  add(sums, at, results.hess, 6, scaled(2));
}

/// Adds mu_j nu_k times `direct` to entry 3 j + k of each source, and times `swapped` to 3 k + j.
void add_products(const Sums& sums, StokesStrengths::Oriented given, double direct, double swapped,
                  Values<double>& products) {
  if (given.mu == nullptr) return;
  if (!products) products = {sums.nd(), sums.count(At::sources), 9};
  const Array mu = sums.array(given.mu, 3);
  const Array nu = sums.array(given.nu, 3);
  sums.each(At::sources, [&](Index d, Index point) {
    for (int j = 0; j < 3; ++j) {
      for (int k = 0; k < 3; ++k) {
        const double product = mu(d, point, j) * nu(d, point, k);
        products(d, point, 3 * j + k) += direct * product;
        products(d, point, 3 * k + j) += swapped * product;
      }
    }
  });
}

/// Adds the potential of a Stokes kernel over 8 pi, and its gradient.
void add_flow(const Sums& sums, const Green& green, At at, Values<double>& charges,
              Values<double>& dipoles, double* potential, int components, double* gradient) {
  if ((!charges && !dipoles) || (potential == nullptr && gradient == nullptr)) return;
  const auto fields = sums.run(green, at, charges, dipoles, gradient != nullptr ? 1 : 0);
  for (const int field : {0, 1}) {
    add(sums, at, field == 0 ? potential : gradient, field == 0 ? components : 9,
        [&](Index d, Index point, int i) { return over_4_pi / 2 * fields[field](d, point, i); });
  }
}

/// A gradient at a target is minus one at a source, which is a dipole. So component i of
/// curl S[h] + S[e] is a sum with the charge e_i and the dipole i x h.
void add_currents(const Sums& sums, const Green& green, Currents given, ElectricField results) {
  if (given.h_current == nullptr && given.e_current == nullptr) return;
  if (results.field == nullptr && results.curl == nullptr) return;
  const Array magnetic = sums.array(given.h_current, 3);
  const Array electric = sums.array(given.e_current, 3);
  Values<Complex> charges, dipoles;
  if (electric) charges = {3 * sums.nd(), sums.count(At::sources), 1};
  if (magnetic) dipoles = {3 * sums.nd(), sums.count(At::sources), 3};
  sums.each(At::sources, [&](Index d, Index point) {
    for (int i = 0; i < 3; ++i) {
      if (electric) charges(3 * d + i, point) = electric(d, point, i);
      if (!magnetic) continue;
      dipoles(3 * d + i, point, (i + 1) % 3) = -magnetic(d, point, (i + 2) % 3);
      dipoles(3 * d + i, point, (i + 2) % 3) = magnetic(d, point, (i + 1) % 3);
    }
  });
  const auto fields =
      sums.run(green, At::targets, charges, dipoles, results.curl != nullptr ? 1 : 0);
  add(sums, At::targets, results.field, 3,
      [&](Index d, Index point, int i) { return over_4_pi * fields[0](3 * d + i, point); });
  add(sums, At::targets, results.curl, 3, [&](Index d, Index point, int i) {
    const int j = (i + 1) % 3;
    const int k = (i + 2) % 3;
    return over_4_pi * (fields[1](3 * d + k, point, j) - fields[1](3 * d + j, point, k));
  });
}

/// A curl has no divergence, and the Laplacian of S is -zk^2 S.
void add_divergence(const Sums& sums, const Green& green, Complex zk, Currents given,
                    Complex* divergence) {
  if (divergence == nullptr) return;
  const auto scaled = [&](const Complex* values, int width, Complex factor) {
    std::vector<Complex> copy(values == nullptr ? 0 : sums.nd() * width * sums.count(At::sources));
    for (std::size_t i = 0; i < copy.size(); ++i) copy[i] = factor * values[i];
    return copy;
  };
  const std::vector<Complex> charges = scaled(given.e_charge, 1, -zk * zk);
  const std::vector<Complex> dipoles = scaled(given.e_current, 3, -1);
  add_scalar<Complex>(
      sums, green, At::targets,
      {charges.empty() ? nullptr : charges.data(), dipoles.empty() ? nullptr : dipoles.data()},
      {divergence});
}

}  // namespace

void add_laplace(const Sums& sums, At at, Strengths<double> given, Potentials<double> results) {
  add_scalar(sums, laplace(), at, given, results);
}

void add_helmholtz(const Sums& sums, Complex zk, At at, Strengths<Complex> given,
                   Potentials<Complex> results) {
  add_scalar(sums, helmholtz(zk), at, given, results);
}

// A doublet is a dipole of the stokeslet, and a rotlet that one's skew part, which has no pressure.
// A stresslet has the doublet's pressure.
void add_stokes(const Sums& sums, At at, const StokesStrengths& given, Flow results) {
  if (results.pot == nullptr && results.pre == nullptr && results.grad == nullptr) return;
  Values<double> forces = gather(sums, given.stoklet, 3);
  Values<double> none, dipoles, stresses;
  add_products(sums, given.doublet, 2, 0, dipoles);
  add_products(sums, given.rotlet, 1, -1, dipoles);
  add_flow(sums, stokeslet(), at, forces, dipoles, results.pot, 3, results.grad);
  add_products(sums, given.stresslet, -1, 0, stresses);
  add_flow(sums, stresslet(), at, stresses, none, results.pot, 3, results.grad);
  if (results.pre == nullptr) return;
  dipoles = {};
  add_products(sums, given.doublet, 2, 0, dipoles);
  add_products(sums, given.stresslet, 2, 0, dipoles);
  add_flow(sums, pressure(), at, forces, dipoles, results.pre, 1, nullptr);
}

void add_maxwell(const Sums& sums, Complex zk, Currents given, ElectricField results) {
  const Green green = helmholtz(zk);
  add_currents(sums, green, given, results);
  add_scalar<Complex>(sums, green, At::targets, {given.e_charge, nullptr}, {.grad = results.field});
  add_divergence(sums, green, zk, given, results.divergence);
}

}  // namespace farfold::fmm3d
