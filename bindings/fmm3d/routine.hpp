// The boundary of a Fortran routine: its sizes, its results and its `ier`.

#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>

#include "equations.hpp"

namespace farfold::fmm3d {

/// FMM3D's integers have 64 bits, and come by reference.
using Integer = const std::int64_t*;

/// What a routine without targets passes for them.
inline constexpr std::int64_t no_points = 0;
inline constexpr std::int64_t one_density = 1;

class Routine {
 public:
  Routine(Integer nd, Integer nsource, const double* source, Integer ntarg, const double* targ)
      : nd_(*nd), counts_{*nsource, *ntarg}, points_{source, targ} {}

  /// Notes an array of results, and returns it if it's wanted, and else null. It has at most nine.
  template <class T>
  T* result(T* array, At at, int width, bool wanted = true) noexcept {
    if (!wanted || array == nullptr) return nullptr;
    results_[result_count_++] = {reinterpret_cast<double*>(array), at,
                                 std::same_as<T, Complex> ? 2 * width : width};
    return array;
  }

  template <class T>
  Potentials<T> result(Potentials<T> arrays, At at) noexcept {
    return {result(arrays.pot, at, 1), result(arrays.grad, at, 3), result(arrays.hess, at, 6)};
  }

  using Body = std::function<void(const Sums&)>;

  /// These let `body` add to the results, which `fast` first sets to zero. They return `ier`, and
  /// after a failure leave NaN there.
  std::int64_t fast(double eps, const Body& body) const noexcept;
  std::int64_t direct(double thresh, const Body& body) const noexcept;

  /// Sets all results.
  void fill(double value) const noexcept;

 private:
  struct Result {
    double* first;
    At at;
    int width;
  };

  std::int64_t guard(const std::function<void()>& work) const noexcept;
  [[nodiscard]] bool has_sizes() const noexcept;
  [[nodiscard]] Points points(At at) const;

  std::int64_t nd_;
  std::array<std::int64_t, 2> counts_;  ///< [At]
  std::array<const double*, 2> points_;
  std::array<Result, 9> results_{};
  int result_count_ = 0;
};

}  // namespace farfold::fmm3d
