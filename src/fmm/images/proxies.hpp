#pragma once

// From the bins' expansions to those of the shells' boxes, and back.

#include <array>
#include <cstdint>
#include <span>

#include "core/buffer.hpp"
#include "fmm/images/proxy_steps.hpp"
#include "fmm/images/shells.hpp"

namespace farfold::detail {

/// A box of a shell, in fractions of the unit cell.
struct ProxyBox {
  Point middle, half_side;
};

/// A box holds whole images of bins, so its expansion follows from theirs as in M2M, exactly and an
/// axis at a time. It depends on counts alone, and so serves a cell of any shape.
class ProxyMap {
 public:
  /// With far images, these two expansions on the supercell follow those of the boxes.
  enum Supercell { of_all_its_cells, of_the_unit_cell, supercell_count };

  /// `bins` are those that hold points, each as (x * bins along y + y) * bins along z + z.
  ProxyMap(const Device& device, const Shells& shells, std::span<const std::uint32_t> bins,
           Stream stream);

  [[nodiscard]] const Buffer<std::uint32_t>& bins() const noexcept { return bins_; }
  [[nodiscard]] const Buffer<ProxyBox>& boxes() const noexcept { return boxes_; }
  /// The expansions that the two products work in: the bins' first, and the results last.
  [[nodiscard]] std::int64_t expansions() const noexcept { return firsts_[4]; }
  [[nodiscard]] std::int64_t first_box() const noexcept { return firsts_[3]; }

  /// `values` are [expansion][component][node]. This overwrites all but the bins'.
  void spread(const Device& device, double* values, int components, Stream stream) const;
  /// The transpose, which overwrites the `bins` and all but the boxes' values.
  template <class Real>
  void collect(const Device& device, double* values, int components, Real* bins,
               Stream stream) const;

 private:
  /// The terms of each result of one product.
  struct Rows {
    Buffer<std::int32_t> begins;
    Buffer<AxisTerm> terms;
  };

  template <class Real>
  void run(const Device& device, int axis, bool back, const double* from, int components, Real* to,
           Stream stream) const;

  int order_;
  Buffer<std::uint32_t> bins_;
  Buffer<ProxyBox> boxes_;
  Buffer<double> matrices_;
  std::array<std::array<Rows, 3>, 2> rows_;  ///< [back][axis]
  std::array<std::int64_t, 5> firsts_{};     ///< of the expansions before each axis, and after all
};

}  // namespace farfold::detail
