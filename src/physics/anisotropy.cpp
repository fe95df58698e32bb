#include <array>
#include <cmath>
#include <vector>

#include "core/fail.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"

namespace farfold {
namespace {

using Matrix = detail::Matrix3;

/// Below this volume of the unit rows, the inverse has fewer than four right digits.
constexpr double least_volume = 1e-12;

void check_invertible(Matrix m) {
  for (int i = 0; i < 9; ++i) {
    if (std::isfinite(m[i / 3][i % 3])) continue;
    detail::fail(ErrorCode::invalid_argument, "the anisotropy matrix has ", m[i / 3][i % 3],
                 " at (", i / 3, ", ", i % 3, "), but must be finite");
  }
  for (auto& row : m) {
    const double length = std::hypot(row[0], row[1], row[2]);
    for (double& entry : row) entry = length == 0 ? 0 : entry / length;
  }
  double volume = 0;
  for (int i = 0; i < 3; ++i) {
    const int j = (i + 1) % 3;
    const int k = (i + 2) % 3;
    volume += m[0][i] * (m[1][j] * m[2][k] - m[1][k] * m[2][j]);
  }
  if (std::abs(volume) < least_volume) {
    detail::fail(ErrorCode::invalid_argument,
                 "the anisotropy matrix must be invertible, but its rows, scaled to length 1, "
                 "have the determinant ",
                 volume);
  }
}

/// A mirror commutes with the matrix if that mixes its axis with no other.
KernelTraits traits_of(const detail::Anisotropy& anisotropy) {
  KernelTraits traits = anisotropy.base.traits();
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      if (i != j && anisotropy.matrix[i][j] != 0)
        traits.parity[i] = traits.parity[j] = Parity::none;
    }
  }
  return traits;
}

}  // namespace

std::optional<detail::Anisotropy> detail::KernelAccess::anisotropy(const Kernel& kernel) {
  const auto& held = shape(kernel).anisotropy;
  return held ? std::optional(*held) : std::nullopt;
}

Kernel Kernel::with_anisotropy(const Matrix& matrix) const {
  using detail::KernelAccess;
  check_invertible(matrix);
  const auto inner = KernelAccess::anisotropy(*this);
  const auto whole = std::make_shared<const detail::Anisotropy>(
      inner ? detail::Anisotropy{detail::product(inner->matrix, matrix), inner->base}
            : detail::Anisotropy{matrix, *this});
  check_invertible(whole->matrix);

  detail::KernelShape shape = KernelAccess::shape(*this);
  shape.family = detail::Family::other;
  shape.kappa = 0;
  shape.anisotropy = whole;
  shape.code = nullptr;
  if (const auto& base = KernelAccess::shape(whole->base).formula) {
    shape.formula = std::make_shared<const detail::Symbolic>(*base, whole->matrix);
  }
  const auto evaluate = [whole](const double* x, const double* y, const double* z,
                                std::size_t count, double* values) {
    std::vector<double> r(3 * count);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto [a, b, c] = whole->matrix[axis];
      for (std::size_t i = 0; i < count; ++i) r[axis * count + i] = a * x[i] + b * y[i] + c * z[i];
    }
    whole->base.evaluate_(r.data(), r.data() + count, r.data() + 2 * count, count, values);
  };
  return KernelAccess::make(shape, traits_of(*whole), evaluate);
}

}  // namespace farfold
