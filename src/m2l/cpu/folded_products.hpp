#pragma once

#include <algorithm>
#include <array>

#include "core/arithmetic.hpp"
#include "folding.hpp"
#include "m2l/cpu/packed_matrices.hpp"
#include "m2l/cpu/task.hpp"

namespace farfold::detail::cpu {

/// The families whose sums are formed at once, each of so many bytes.
inline int summed_families(std::size_t bytes) {
  const auto tiles = static_cast<int>(Tiles::summed_bytes / bytes / Tiles::product_rows);
  return std::max(tiles, 1) * Tiles::product_rows;
}

/// The terms of one set of axes, for the families of a task that have a neighbour along them.
template <class T, class Real>
class AxisTerms {
 public:
  /// Takes room for `count() * task.families` neighbours from `room`.
  void gather(int axes, const SourceModes<T, Real>& sources, const Task<Real>& task,
              Neighbour*& room) {
    for (int subset = 0; subset < 8; ++subset) {
      if ((subset & ~axes) == 0) subsets_[count_++] = subset;
    }
    neighbours_ = room;
    const auto zero_row = static_cast<std::int32_t>(sources.planes.rows - 1);
    for (int row = 0; row < task.families; ++row) {
      bool any = false;
      for (int s = 0; s < count_; ++s) {
        const std::int32_t family = task.neighbour(row, neighbour_index(axes, subsets_[s]));
        room[s] = {family < 0 ? zero_row : family - sources.first_family, 1};
        any |= family >= 0;
      }
      if (!any) continue;
      rows_[families_] = row;
      units_[families_++] = sources.shortened ? share_unit(sources.units, room) : 1;
      room += count_;
    }
  }

  [[nodiscard]] int count() const { return count_; }

  /// Adds what one class of sources gives, through the `count()` matrices from `first_matrix` on.
  void add(int source_class, const Staircases<T>& matrices, int first_matrix,
           const Planes<T>& sources, const Task<Real>& task) const {
    const Loops<Real, T>& run = loops<Real, T>();
    const Planes<Real> targets = task.modes;
    T* const sums = reinterpret_cast<T*>(task.work);
    const int width = round_up(matrices[first_matrix].depths[0], line_size<T>);
    std::array<ProductRow<T, Real>, Tiles::most_task> products;
    const int batch = summed_families(count_ * width * sizeof(T));
    for (int first = 0; first < families_; first += batch) {
      const std::size_t size = std::min(batch, families_ - first);
      run.sum_neighbours({.count = count_,
                          .neighbours = {neighbours_ + first * count_, size * count_},
                          .sources = sources.at(source_class, 0),
                          .source_stride = sources.width,
                          .sums = sums,
                          .width = width});
      for (std::size_t i = 0; i < size; ++i) {
        products[i] = {sums + i * width, targets.at(0, rows_[first + i]), units_[first + i]};
      }
      for (int m = 0; m < count_; ++m) {
        run.add_products(matrices[first_matrix + m], {products.data(), size},
                         {static_cast<std::int64_t>(m * size * width),
                          (source_class ^ subsets_[m]) * targets.family(0).stride});
      }
    }
  }

 private:
  /// Brings one family's neighbours to the largest of their units, and returns it.
  Real share_unit(const Real* units, Neighbour* neighbours) const {
    Real largest = 0;
    for (int s = 0; s < count_; ++s) largest = std::max(largest, units[neighbours[s].row]);
    for (int s = 0; s < count_; ++s) {
      const Real unit = units[neighbours[s].row];
      neighbours[s].factor = unit * negligible < largest ? 0 : static_cast<float>(unit / largest);
    }
    return largest;
  }

  /// A neighbour so many times smaller than another is lost in its rounding, and would only bring
  /// slow subnormal numbers.
  static constexpr Real negligible = 0x1p64;

  int count_ = 0;
  std::array<int, 8> subsets_{};
  int families_ = 0;
  const Neighbour* neighbours_ = nullptr;
  std::array<int, Tiles::most_task> rows_;
  std::array<Real, Tiles::most_task> units_;
};

inline std::size_t folded_work_bytes(int families, std::size_t row_bytes) {
  const std::size_t family_bytes = 8 * row_bytes;
  return std::min(families * family_bytes,
                  std::max(Tiles::summed_bytes, Tiles::product_rows * family_bytes));
}

/// Adds the 26 terms to each class. `task.work` needs `folded_work_bytes` for a row of sources.
template <class T, class Real>
void add_folded(const Staircases<T>& matrices, const SourceModes<T, Real>& sources,
                const Task<Real>& task) {
  std::array<Neighbour, term_count * Tiles::most_task> neighbours;
  std::array<AxisTerms<T, Real>, 7> all_terms;
  Neighbour* room = neighbours.data();
  for (int axes = 1; axes < 8; ++axes) all_terms[axes - 1].gather(axes, sources, task, room);

  int matrix = 0;
  for (int source_class = 0; source_class < 8; ++source_class) {
    for (const AxisTerms<T, Real>& terms : all_terms) {
      terms.add(source_class, matrices, matrix, sources.planes, task);
      matrix += terms.count();
    }
  }
}

}  // namespace farfold::detail::cpu
