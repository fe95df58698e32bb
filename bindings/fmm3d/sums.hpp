// What all of FMM3D's routines share: its arrays, its precision and its threshold.

#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "farfold/farfold.hpp"
#include "sites.hpp"

namespace farfold::fmm3d {

using Complex = std::complex<double>;

/// The CPU or the GPU that FARFOLD_DEVICE names, or else the first GPU if there is one.
Device default_device();

/// One of FMM3D's arrays, which Fortran declares as (nd, width, points). Null if it's left out.
template <class T>
struct Array {
  T* first = nullptr;
  std::int64_t nd = 0;
  int width = 0;

  explicit operator bool() const { return first != nullptr; }
  T& operator()(std::int64_t density, std::int64_t point, int value = 0) const {
    return first[(point * width + value) * nd + density];
  }
};

/// One of farfold's, as [right-hand side][point][value]. It starts as zeros, or is left out.
template <class T>
class Values {
 public:
  Values() = default;
  Values(std::int64_t nrhs, std::int64_t points, int width)
      : values_(nrhs * points * width), nrhs_(nrhs), points_(points), width_(width) {}

  explicit operator bool() const { return width_ != 0; }
  [[nodiscard]] std::int64_t nrhs() const { return nrhs_; }
  T& operator()(std::int64_t rhs, std::int64_t point, int value = 0) {
    return values_[(rhs * points_ + point) * width_ + value];
  }
  const T& operator()(std::int64_t rhs, std::int64_t point, int value = 0) const {
    return values_[(rhs * points_ + point) * width_ + value];
  }

  /// As elements that are made of doubles.
  template <class Element>
  [[nodiscard]] ArrayView<Element> view() {
    return {reinterpret_cast<Element*>(values_.data()),
            values_.size() * sizeof(T) / sizeof(Element)};
  }

 private:
  std::vector<T> values_;
  std::int64_t nrhs_ = 0, points_ = 0;
  int width_ = 0;
};

/// A kernel, and its formula for where that has to be cut off.
struct Green {
  using Formulas =
      std::function<FormulaMatrix(const Formula& x, const Formula& y, const Formula& z)>;

  Formulas formula;
  const char* name;
  /// Null unless farfold has one.
  std::function<Kernel()> built_in = nullptr;
};

enum class At { sources, targets };

/// The sums of one call.
class Sums {
 public:
  /// By the FMM, at the nearest tolerance to `eps` that it reaches.
  static Sums fast(std::int64_t nd, Points sources, Points targets, double eps, Device device);
  /// Over all pairs further apart than `thresh`, on the CPU. It borrows the points.
  static Sums direct(std::int64_t nd, Points sources, Points targets, double thresh);

  [[nodiscard]] std::int64_t nd() const { return nd_; }
  [[nodiscard]] std::int64_t count(At at) const {
    return std::ssize(at == At::sources ? sources_ : targets_);
  }

  template <class T>
  [[nodiscard]] Array<T> array(T* first, int width) const {
    return {first, nd_, width};
  }

  /// Calls `visit(density, point)`.
  template <class Visit>
  void each(At at, const Visit& visit) const {
    for (std::int64_t point = 0; point < count(at); ++point) {
      for (std::int64_t density = 0; density < nd_; ++density) visit(density, point);
    }
  }

  /// The potential and its first `derivatives`. `T` is double or `Complex`, as the kernel
  /// is. One of the inputs may be left out.
  template <class T>
  [[nodiscard]] std::array<Values<T>, 3> run(const Green& green, At at, Values<T>& charges,
                                             Values<T>& dipoles, int derivatives) const;

 private:
  Sums(std::int64_t nd, Points sources, Points targets);
  [[nodiscard]] Kernel kernel_of(const Green& green) const;
  void evaluate(const Kernel& kernel, At at, std::int64_t nrhs, Inputs<double> inputs,
                Outputs<double> outputs) const;

  std::int64_t nd_;
  Points sources_, targets_;
  std::optional<double> thresh_;
  double tolerance_ = 0;
  Device device_ = Device::cpu();
  std::shared_ptr<const Sites> sites_;
  std::int64_t calls_ = 1;
};

}  // namespace farfold::fmm3d
