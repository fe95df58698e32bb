#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "physics/shape.hpp"

namespace farfold::detail {

/// What an expansion holds, and where. Sets of axes are masks with x = 4, y = 2 and z = 1.
struct Space {
  int order = 0;
  int components = 1;
  /// [component]: the axes whose mirrors negate it. A kernel's own parity counts as its targets'.
  std::array<std::uint8_t, max_components> parity{};
  /// Each two components are the parts of a complex one, and lie innermost.
  bool interleaved = false;
  /// [axis]: the digit of a node's index that runs along it, as 4 for the slowest, 2 or 1.
  std::array<int, 3> digits = {4, 2, 1};

  [[nodiscard]] int nodes() const { return order * order * order; }
  [[nodiscard]] int size() const { return components * nodes(); }

  [[nodiscard]] int index(int component, int node) const {
    if (!interleaved) return component * nodes() + node;
    return (component / 2 * nodes() + node) * 2 + component % 2;
  }

  /// A node's place along x, y and z, in set-up's numbering.
  [[nodiscard]] std::array<int, 3> digits_at(int node) const {
    return {node / order / order, node / order % order, node % order};
  }

  /// How far apart the nodes lie that differ by one in `digit`.
  [[nodiscard]] int stride(int digit) const {
    return digit == 4 ? order * order : digit == 2 ? order : 1;
  }

  /// Set-up numbers values as [component][x][y][z]. For each of those: its place in an expansion.
  [[nodiscard]] std::vector<int> places() const {
    std::vector<int> found(size());
    for (int i = 0; i < size(); ++i) {
      const int x = i / order / order % order * stride(digits[0]);
      const int y = i / order % order * stride(digits[1]);
      found[i] = index(i / nodes(), x + y + i % order * stride(digits[2]));
    }
    return found;
  }

  /// The digits that run along `axes`.
  [[nodiscard]] int digits_of(int axes) const {
    int found = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if ((axes & 4 >> axis) != 0) found |= digits[axis];
    }
    return found;
  }

  /// [digits]: the node at `position` of the first octant's, with those digits reversed.
  [[nodiscard]] std::array<int, 8> mirror_images(int position) const {
    const std::array place{position / half() / half(), position / half() % half(),
                           position % half()};
    std::array<int, 8> images{};
    for (int reversed = 0; reversed < 8; ++reversed) {
      for (int digit = 0; digit < 3; ++digit) {
        const bool flipped = (reversed & 4 >> digit) != 0;
        images[reversed] =
            images[reversed] * order + (flipped ? order - 1 - place[digit] : place[digit]);
      }
    }
    return images;
  }

  /// The nodes of the first octant, with those on its mirrors.
  [[nodiscard]] int positions() const { return half() * half() * half(); }

 private:
  [[nodiscard]] int half() const { return (order + 1) / 2; }
};

}  // namespace farfold::detail
