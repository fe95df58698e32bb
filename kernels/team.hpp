#pragma once

// What the stages (kernels/stages.hpp) are written with, for the host and the device alike.
//
// `width` bounds the `order`, so that the innermost loops unroll. A `Team` works on one task: it
// has `lane()`, `lanes` and `wait()`. It's a block or a part of a warp on a GPU, and one thread on
// a CPU.

#include <type_traits>

#include "stages.hpp"

// A GPU needs every loop over registers unrolled. A CPU gains only from the innermost.
#ifdef __CUDACC__
#define FARFOLD_UNROLL _Pragma("unroll")
#define FARFOLD_UNROLL_INNERMOST _Pragma("unroll")
#define FARFOLD_VECTORISE _Pragma("unroll")
#define FARFOLD_KEEP_LOOP _Pragma("unroll 1")
#define FARFOLD_UNROLL_TWICE _Pragma("unroll 2")
#define FARFOLD_STAGE __device__ __forceinline__
#else
#define FARFOLD_UNROLL _Pragma("GCC unroll 1")
#define FARFOLD_UNROLL_INNERMOST _Pragma("GCC unroll 16")
#define FARFOLD_VECTORISE _Pragma("omp simd")
#define FARFOLD_KEEP_LOOP
#define FARFOLD_UNROLL_TWICE
#define FARFOLD_STAGE inline
#endif

namespace farfold::detail {

template <int value>
using Constant = std::integral_constant<int, value>;

/// The values of a parameter for which code is compiled, in ascending order.
template <int least, int... others>
struct Constants {
  /// Calls `visit` with the first that is at least `wanted`.
  template <class Visit>
  static void select(int wanted, Visit visit) {
    if constexpr (sizeof...(others) != 0) {
      if (wanted > least) return Constants<others...>::select(wanted, visit);
    }
    visit(Constant<least>{});
  }
};

/// Unlike `N::load`, this lets a GPU join the loads of neighbouring values.
template <class N>
FARFOLD_STAGE N load(const typename N::Real* values) {
  if constexpr (N::lanes == 1) {
    return N::of(*values);
  } else {
    return N::load(values);
  }
}

template <class N>
FARFOLD_STAGE void store(const N& number, typename N::Real* values) {
  if constexpr (N::lanes == 1) {
    *values = number.raw;
  } else {
    number.store(values);
  }
}

/// Calls `visit(expansion, u, v)` for this lane's share of the lines of `count` expansions.
template <int width, int count, class Team, class Visit>
FARFOLD_STAGE void for_each_line(Team team, int order, Visit visit) {
  constexpr unsigned items = count * width * width;
  FARFOLD_UNROLL
  for (unsigned first = 0; first < items; first += Team::lanes) {
    const unsigned item = first + team.lane();
    if (item >= items) break;
    const auto u = static_cast<int>(item / width % width);
    const auto v = static_cast<int>(item % width);
    if (u < order && v < order) visit(static_cast<int>(item / (width * width)), u, v);
  }
}

/// The nodes of an expansion along one axis.
template <class Real>
struct Line {
  Real* first;
  int stride;

  FARFOLD_STAGE Real& operator[](int i) const { return first[i * stride]; }
};

/// The line along x through node (0, j, k), with `node` = j * order + k.
template <class Real>
FARFOLD_STAGE Line<Real> line_along_x(const Strided<Real>& expansions, std::int32_t cell,
                                      int component, int order, int node) {
  return {expansions.at(cell, component) + node * expansions.value_step,
          order * order * expansions.value_step};
}

/// A line's values, in registers. Reading whole lines before any use keeps many loads in flight.
template <class Real, int width>
struct Nodes {
  Real values[width];

  /// The first `count` nodes of `line`, and zeros.
  template <class T>
  FARFOLD_STAGE static Nodes read(Line<T> line, int count) {
    Nodes nodes;
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < width; ++i) nodes.values[i] = i < count ? line[i] : 0;
    return nodes;
  }

  FARFOLD_STAGE void write(Line<Real> line, int count) const {
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < width; ++i) {
      if (i < count) line[i] = values[i];
    }
  }
};

}  // namespace farfold::detail
