#include "operators/mirror_classes.hpp"

#include <algorithm>
#include <cmath>

namespace farfold::detail {

MirrorClasses::MirrorClasses(const Space& space) {
  // Within a class, all real parts come before the imaginary ones.
  const int half = space.components / 2;
  for (int i = 0; i < space.components; ++i) {
    const int component = space.interleaved ? i % half * 2 + i / half : i;
    for (int position = 0; position < space.positions(); ++position) {
      Orbit orbit{space.mirror_images(position), {}, 0};
      for (int& node : orbit.nodes) node += component * space.nodes();
      orbit.repeats = static_cast<int>(std::ranges::count(orbit.nodes, orbit.nodes[0]));
      orbits_.push_back(orbit);
    }
  }
  int next = 0;
  for (int parity = 0; parity < 8; ++parity) {
    for (Orbit& orbit : orbits_) {
      const int odd = parity ^ space.parity[orbit.nodes[0] / space.nodes()];
      bool vanishes = false;
      for (int axis = 1; axis < 8; axis <<= 1) {
        vanishes |= (odd & axis) != 0 && orbit.nodes[axis] == orbit.nodes[0];
      }
      orbit.coordinates[odd] = vanishes ? -1 : next++;
    }
    starts_[parity + 1] = next;
  }
}

Matrix MirrorClasses::split(MatrixView nodal) const {
  Matrix result(nodal.rows, nodal.columns);
  Matrix discarded(8, nodal.columns);
  for (const Orbit& orbit : orbits_) {
    std::array<const double*, 8> from{};
    std::array<double*, 8> to{};
    for (int i = 0; i < 8; ++i) {
      from[i] = nodal[orbit.nodes[i]];
      to[i] = orbit.coordinates[i] < 0 ? discarded[i] : result[orbit.coordinates[i]];
    }
    hadamard_rows(from, to, nodal.columns, 1 / std::sqrt(8.0 * orbit.repeats));
  }
  return result;
}

Matrix MirrorClasses::merge(MatrixView coordinates) const {
  Matrix result(coordinates.rows, coordinates.columns);
  const Matrix zeros(1, coordinates.columns);
  for (const Orbit& orbit : orbits_) {
    std::array<const double*, 8> from{};
    std::array<double*, 8> to{};
    for (int i = 0; i < 8; ++i) {
      from[i] = orbit.coordinates[i] < 0 ? zeros[0] : coordinates[orbit.coordinates[i]];
      to[i] = result[orbit.nodes[i]];
    }
    hadamard_rows(from, to, coordinates.columns, std::sqrt(orbit.repeats / 8.0));
  }
  return result;
}

// Spelt out, because compilers do not vectorise across the columns through `hadamard`'s loops.
void hadamard_rows(const std::array<const double*, 8>& from, const std::array<double*, 8>& to,
                   int columns, double factor) {
  const std::array<const double*, 8> in = from;
  const std::array<double*, 8> out = to;
#pragma omp simd
  for (int j = 0; j < columns; ++j) {
    const double z0 = in[0][j] + in[1][j];
    const double z1 = in[0][j] - in[1][j];
    const double z2 = in[2][j] + in[3][j];
    const double z3 = in[2][j] - in[3][j];
    const double z4 = in[4][j] + in[5][j];
    const double z5 = in[4][j] - in[5][j];
    const double z6 = in[6][j] + in[7][j];
    const double z7 = in[6][j] - in[7][j];
    out[0][j] = factor * ((z0 + z2) + (z4 + z6));
    out[1][j] = factor * ((z1 + z3) + (z5 + z7));
    out[2][j] = factor * ((z0 - z2) + (z4 - z6));
    out[3][j] = factor * ((z1 - z3) + (z5 - z7));
    out[4][j] = factor * ((z0 + z2) - (z4 + z6));
    out[5][j] = factor * ((z1 + z3) - (z5 + z7));
    out[6][j] = factor * ((z0 - z2) - (z4 - z6));
    out[7][j] = factor * ((z1 - z3) - (z5 - z7));
  }
}

}  // namespace farfold::detail
