#pragma once

#include <array>
#include <vector>

#include "operators/matrix.hpp"
#include "operators/space.hpp"

namespace farfold::detail {

/// The orthogonal change from nodal values to coordinates that are even or odd along each axis.
/// They are sorted by class: the set of axes along which they are odd.
class MirrorClasses {
 public:
  /// Takes values as [component][node], whatever `space` says.
  explicit MirrorClasses(const Space& space);

  [[nodiscard]] int first(int parity) const { return starts_[parity]; }
  [[nodiscard]] int size(int parity) const { return starts_[parity + 1] - starts_[parity]; }

  /// A coordinate is `scale` times the signed sum of one component over the 8 mirror images of a
  /// position of `Space`. The signs make it `odd` along those axes.
  [[nodiscard]] int component(int coordinate) const { return orbit_of(coordinate).component; }
  [[nodiscard]] int position(int coordinate) const { return orbit_of(coordinate).position; }
  [[nodiscard]] int odd(int coordinate) const { return origins_[coordinate] % 8; }
  [[nodiscard]] double scale(int coordinate) const { return orbit_of(coordinate).scale; }
  [[nodiscard]] int coordinate(int component, int position, int odd) const;

  /// From a row a node to a row a coordinate.
  [[nodiscard]] Matrix split(MatrixView nodal) const;
  /// The same for the nodes of one position, given as [image][component].
  void split_orbits(int position, MatrixView images, Matrix& coordinates) const;
  /// The inverse. A column within one class comes out exactly even or odd.
  [[nodiscard]] Matrix merge(MatrixView coordinates) const;

 private:
  /// A node and its mirror images, which repeat if it lies on a mirror.
  struct Orbit {
    std::array<int, 8> nodes;
    std::array<int, 8> coordinates;  ///< by parity of the nodes; -1 where it vanishes on the orbit
    int component, position;
    double scale;
  };

  [[nodiscard]] const Orbit& orbit_of(int coordinate) const {
    return orbits_[origins_[coordinate] / 8];
  }
  static void split(const Orbit& orbit, const std::array<const double*, 8>& from,
                    Matrix& coordinates);

  int positions_;
  std::vector<Orbit> orbits_;
  std::vector<int> origins_;  ///< [coordinate]: 8 * its orbit + its odd axes
  std::array<int, 9> starts_{};
};

}  // namespace farfold::detail
