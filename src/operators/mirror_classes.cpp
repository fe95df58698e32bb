#include "operators/mirror_classes.hpp"

#include <algorithm>
#include <cmath>

namespace farfold::detail {

MirrorClasses::MirrorClasses(const Space& space) : positions_(space.positions()) {
  // Within a class, all real parts come before the imaginary ones.
  const int half = space.components / 2;
  for (int i = 0; i < space.components; ++i) {
    const int component = space.interleaved ? i % half * 2 + i / half : i;
    for (int position = 0; position < space.positions(); ++position) {
      Orbit orbit{space.mirror_images(position), {}, component, position, 0};
      for (int& node : orbit.nodes) node += component * space.nodes();
      const auto repeats = static_cast<double>(std::ranges::count(orbit.nodes, orbit.nodes[0]));
      orbit.scale = 1 / std::sqrt(8 * repeats);
      orbits_.push_back(orbit);
    }
  }
  int next = 0;
  for (int parity = 0; parity < 8; ++parity) {
    for (Orbit& orbit : orbits_) {
      const int odd = parity ^ space.parity[orbit.component];
      bool vanishes = false;
      for (int axis = 1; axis < 8; axis <<= 1) {
        vanishes |= (odd & axis) != 0 && orbit.nodes[axis] == orbit.nodes[0];
      }
      orbit.coordinates[odd] = vanishes ? -1 : next++;
      if (!vanishes) origins_.push_back(8 * static_cast<int>(&orbit - orbits_.data()) + odd);
    }
    starts_[parity + 1] = next;
  }
}

int MirrorClasses::coordinate(int component, int position, int odd) const {
  while (orbits_[position].component != component) position += positions_;
  return orbits_[position].coordinates[odd];
}

void MirrorClasses::split(const Orbit& orbit, const std::array<const double*, 8>& from,
                          Matrix& coordinates) {
  std::vector<double> discarded;
  std::array<double*, 8> to{};
  for (int i = 0; i < 8; ++i) {
    if (orbit.coordinates[i] < 0) discarded.resize(coordinates.columns());
    to[i] = orbit.coordinates[i] < 0 ? discarded.data() : coordinates[orbit.coordinates[i]];
  }
  hadamard_rows(from, to, coordinates.columns(), orbit.scale);
}

Matrix MirrorClasses::split(MatrixView nodal) const {
  Matrix result(nodal.rows, nodal.columns);
  for (const Orbit& orbit : orbits_) {
    std::array<const double*, 8> from{};
    for (int i = 0; i < 8; ++i) from[i] = nodal[orbit.nodes[i]];
    split(orbit, from, result);
  }
  return result;
}

void MirrorClasses::split_orbits(int position, MatrixView images, Matrix& coordinates) const {
  for (std::size_t index = position; index < orbits_.size(); index += positions_) {
    std::array<const double*, 8> from{};
    for (int i = 0; i < 8; ++i) from[i] = images[i * images.rows / 8 + orbits_[index].component];
    split(orbits_[index], from, coordinates);
  }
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
    hadamard_rows(from, to, coordinates.columns, 1 / (8 * orbit.scale));
  }
  return result;
}

}  // namespace farfold::detail
