#pragma once

#include <cstdint>

namespace farfold::bench {

/// SplitMix64. It costs nothing to seed, so each point or cell has a sequence of its own and the
/// data do not depend on the thread count or the standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(mix(seed + 1)) {}

  /// In [0, 1).
  double unit() {
    state_ += 0x9e3779b97f4a7c15;
    return static_cast<double>(static_cast<std::int64_t>(mix(state_) >> 11)) * 0x1p-53;
  }

  /// In [-1, 1).
  double symmetric() { return 2 * unit() - 1; }

  /// An index in stretch `i`, of `stretches` equal ones that cover `size` indices.
  std::int64_t in_stretch(std::int64_t i, std::int64_t stretches, std::int64_t size) {
    const std::int64_t first = i * size / stretches;
    const std::int64_t last = (i + 1) * size / stretches;
    return first + static_cast<std::int64_t>(unit() * static_cast<double>(last - first));
  }

 private:
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t state_;
};

}  // namespace farfold::bench
