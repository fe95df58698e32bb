#include "m2l/cpu/packed_matrices.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <span>

#include "core/arithmetic.hpp"
#include "core/nvtx_range.hpp"
#include "farfold/p2p/vectors.hpp"
#include "folding.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail::cpu {
namespace {

/// Subnormal factors would slow every product that they are in.
template <class T>
T rounded(double value) {
  const auto own = static_cast<T>(value);
  return std::abs(own) < std::numeric_limits<T>::min() ? 0 : own;
}

static_assert(pruned_columns == folded_columns);

/// [matrix]: a strip of the entries from one source mode.
using Rows = std::array<Strip, offset_count>;

void read_rows(const CompressedRequest& request, int source_mode, int first, Rows& rows) {
  if (request.folded) {
    return fold_rows(*request.set, source_mode, first, std::span(rows).first<8 * term_count>());
  }
  for (int offset = 0; offset < offset_count; ++offset) {
    request.set->copy_row(offset, source_mode, first, rows[offset]);
  }
}

struct SourceMatrix {
  int index;  ///< in `Rows`
  int group;
};

std::vector<SourceMatrix> list_sources(bool folded) {
  std::vector<SourceMatrix> sources;
  for (int offset = 0; !folded && offset < offset_count; ++offset) {
    sources.push_back({offset, offset});
  }
  for (int source_class = 0; folded && source_class < 8; ++source_class) {
    for (int axes = 1; axes < 8; ++axes) {
      for (int odd = 0; odd < 8; ++odd) {
        if ((odd & ~axes) != 0) continue;
        sources.push_back({(source_class ^ odd) * term_count + term_index(axes, odd), axes - 1});
      }
    }
  }
  return sources;
}

/// A line from one source mode, or in bfloat16 from it and the `next`.
template <class T>
void pack_line(const double* row, [[maybe_unused]] const double* next, T* to) {
#pragma omp simd
  for (int b = 0; b < line_size<T>; ++b) {
    if constexpr (is_bfloat<T>) {
      to[b] = to_bfloats(rounded<float>(row[b]), rounded<float>(next[b]));
    } else {
      to[b] = rounded<T>(row[b]);
    }
  }
}

/// One format, which takes the entries inside `outer` and `rank`, and outside `inner`. Either may
/// be empty.
template <class T>
class Packer {
 public:
  Packer(const Device& device, std::span<const SourceMatrix> sources, const Depths& outer,
         const Depths& inner, int rank)
      : sources_(sources), outer_(outer), inner_(inner), rank_(rank) {
    if (outer.empty()) return;
    for (const std::vector<int>& group : outer) {
      std::vector<int>& depths = all.depths.emplace_back();
      const int columns = std::min(static_cast<int>(group.size()) * pruned_columns, rank);
      for (int column = 0; column < columns; column += line_size<T>) {
        depths.push_back(ceil_div(group[column / pruned_columns], modes_in<T>));
      }
      all.source_width = std::max(all.source_width, round_up(depths[0], line_size<T>));
      std::inclusive_scan(depths.begin(), depths.end(), std::back_inserter(ends_.emplace_back()));
    }
    std::size_t size = 0;
    for (const SourceMatrix& source : sources) {
      all.places.push_back({size, source.group});
      size += ends_[source.group].back() * std::size_t{line_size<T>};
    }
    all.weights = Buffer<T>(device, size, "the compressed operators");
  }

  [[nodiscard]] bool reaches(int a, int strip) const {
    return std::ranges::any_of(outer_, [=](const std::vector<int>& group) {
      return strip < std::ssize(group) && a < group[strip];
    });
  }

  /// Takes a strip of the source modes from `top` on, which is even.
  void take(std::span<const Rows> rows, int top, int strip) {
    for (std::size_t i = 0; i < all.places.size(); ++i) {
      const auto [index, group] = sources_[i];
      const int begin = depth_of(inner_, group, strip);
      const int end = std::min(depth_of(outer_, group, strip), top + static_cast<int>(rows.size()));
      for (int first = 0; top < end && first < pruned_columns; first += line_size<T>) {
        const int column = strip * pruned_columns + first;
        if (column >= rank_) break;
        const int live = std::min(rank_ - column, line_size<T>);
        // The weakest source mode comes first.
        const std::size_t lines = ends_[group][column / line_size<T>] - 1 - top / modes_in<T>;
        T* to = all.weights.data() + all.places[i].first + lines * line_size<T>;
        const auto row = [&](int a) {
          static constexpr Strip zeros{};
          return a < begin || a >= end ? zeros.data() : &rows[a - top][index][first];
        };
        for (int a = top; a < end; a += modes_in<T>, to -= line_size<T>) {
          pack_line(row(a), row(a + 1), to);
          std::fill(to + live, to + line_size<T>, T{0});
        }
      }
    }
  }

  Staircases<T> all;

 private:
  std::span<const SourceMatrix> sources_;
  const Depths& outer_;
  const Depths& inner_;
  int rank_;
  std::vector<std::vector<int>> ends_;  ///< [group][line of columns]: the lines up to its end
};

}  // namespace

PackedMatrices pack_matrices(const CompressedRequest& request, const Pruning& pruning) {
  const NvtxRange range("operators: fold");
  constexpr int band = 8;  // source modes a task
  const int rank = pruning.rank;
  const std::vector<SourceMatrix> sources = list_sources(request.folded);
  const Depths none;
  Packer<double> doubles(request.device, sources, pruning.doubles, none, rank);
  Packer<float> floats(request.device, sources, pruning.floats, pruning.doubles, rank);
  Packer<BfloatPair> bfloats(request.device, sources, pruning.bfloats, pruning.floats, rank);
  parallel_for(ceil_div(rank, band), [&](int task) {
    const int top = task * band;
    std::vector<Rows> rows(std::min(band, rank - top));
    const auto reached = [&](int strip) {
      return doubles.reaches(top, strip) || floats.reaches(top, strip) ||
             bfloats.reaches(top, strip);
    };
    for (int strip = 0; reached(strip); ++strip) {
      for (int a = top; Rows& row : rows) {
        read_rows(request, a++, strip * pruned_columns, row);
      }
      with_vectors(widest_vectors(), [&](auto) {
        doubles.take(rows, top, strip);
        floats.take(rows, top, strip);
        bfloats.take(rows, top, strip);
      });
    }
  });
  return {std::move(doubles.all), std::move(floats.all), std::move(bfloats.all)};
}

}  // namespace farfold::detail::cpu
