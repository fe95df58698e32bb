#pragma once

// The step of fmm/sums/rough_sum.cpp, for `sweep`. A GPU's lanes share out the sources, and a CPU's
// vectors hold the targets.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "fmm/arrays/read_ahead.hpp"
#include "fmm/sums/vector_steps.hpp"
#include "lattice/lattice.hpp"
#include "strided.hpp"

namespace farfold::detail {

enum class RoughPairs {
  floats,       ///< 1 / r between points that fit in floats
  fixed_point,  ///< 1 / r between points in 32 bits
  short_range,  ///< likewise, less Ewald's smooth part, within the cutoff
};

struct RoughJob {
  static constexpr int terms = 12;

  PointArray sources;
  SourceValues inputs;
  int slices;
  const Point* targets;
  int target_count;
  int group_size, groups;        ///< of targets
  Point scales[3];               ///< [axis]: counts the fixed point's steps in a displacement
  float steps[3][3];             ///< [normal][axis]: in the unit of r, and upper triangular
  float normals[3][3];           ///< of a short range. The others have x, y and z for both.
  float coefficients[2][terms];  ///< as in `SmoothPart`
  double* partial;               ///< [slice][target][value]
};

/// A row is [slice][group].
template <RoughPairs pairs, int derivatives>
struct SumRoughly : RoughJob {
  static constexpr int lanes = 32;
  static constexpr int size = field_values(derivatives);
  using Coordinate = std::conditional_t<pairs == RoughPairs::floats, float, std::uint32_t>;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    run<Number<float>>(row, lane, width);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    constexpr int held = N::lanes == 1 ? 8 : N::lanes > 8 ? 2 : 4;
    const int first = static_cast<int>(row) % groups * group_size;
    for (int done = 0; done < group_size; done += held * N::lanes) {
      sum<N, held>(static_cast<int>(row) / groups, first + done, lane, width);
    }
  }

 private:
  /// Its `values` are vectors.
  template <class N>
  struct Target {
    alignas(N) typename VectorOf<Coordinate, sizeof(N)>::Type values[3];
  };
  struct Source {
    Coordinate values[3];
    float charge;
  };

  template <class N, int held>
  FARFOLD_HOST_DEVICE void sum(int slice, int first, int lane, int width) const {
    const Point origin = sources[0];
    const auto convert = [&](const auto* x, int axis) {
      if constexpr (pairs == RoughPairs::floats) {
        return static_cast<float>(x[axis]);
      } else {
        double rounded = 0x1.8p52;
        if constexpr (pairs == RoughPairs::short_range) {
          rounded += dot({x[0] - origin[0], x[1] - origin[1], x[2] - origin[2]}, scales[axis]);
        } else {
          rounded += (x[axis] - origin[axis]) * scales[axis][axis];
        }
        std::uint64_t bits = 0;
        std::memcpy(&bits, &rounded, sizeof bits);
        return static_cast<std::uint32_t>(bits);
      }
    };
    Target<N> places[held];
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < 3 * held; ++i) {
      Coordinate values[N::lanes];
      for (int k = 0; k < N::lanes; ++k) {
        const int target = first + i / 3 * N::lanes + k;
        values[k] = convert(targets[target < target_count ? target : 0].data(), i % 3);
      }
      std::memcpy(&places[i / 3].values[i % 3], values, sizeof values);
    }

    const auto read = [&](std::int64_t index) {
      using Given = std::conditional_t<pairs == RoughPairs::floats, float, double>;
      const Given* const x = static_cast<const Given*>(sources.first) + 3 * index;
      const std::int64_t item = inputs.order != nullptr ? inputs.order[index] : index;
      const float charge = inputs.charges.typed([&](auto charges) {
#ifndef __CUDACC__
        // A source's pairs are too many for a CPU to look ahead to the next charge by itself.
        constexpr int ahead = 16;
        if (inputs.order != nullptr && index + ahead < sources.size) {
          __builtin_prefetch(charges.first + inputs.order[index + ahead]);
        }
#endif
        return static_cast<float>(charges.first[item]);
      });
      return Source{{convert(x, 0), convert(x, 1), convert(x, 2)}, charge};
    };
    N sums[held][size] = {};
    read_ahead(sources.size * slice / slices, sources.size * (slice + 1) / slices, lane, width,
               read, [&](std::int64_t, const Source& source) {
                 FARFOLD_IN_REGISTERS
                 for (int i = 0; i < held; ++i) add(places[i], source, sums[i]);
               });
    if constexpr (pairs == RoughPairs::short_range && derivatives != 0) {
      FARFOLD_IN_REGISTERS
      for (int i = 0; i < held; ++i) {
        const N along[3] = {sums[i][1], sums[i][2], sums[i][3]};
        FARFOLD_IN_REGISTERS
        for (int axis = 0; axis < 3; ++axis) {
          sums[i][1 + axis] = along[0] * normals[0][axis] + along[1] * normals[1][axis] +
                              along[2] * normals[2][axis];
        }
      }
    }

    const auto store = [&](int i, double value) {
      if (first + i / size >= target_count) return;
      partial[(std::int64_t{slice} * target_count + first) * size + i] = value;
    };
#ifdef __CUDA_ARCH__
    sum_across_warp<held * size>([&](int i) { return sums[i / size][i % size]; }, lane, store);
#else
    for (int i = 0; i < held * N::lanes * size; ++i) {
      store(i, sums[i / size / N::lanes][i % size][i / size % N::lanes]);
    }
#endif
  }

  template <class N>
  FARFOLD_HOST_DEVICE void add(const Target<N>& target, const Source& source,
                               N (&sums)[size]) const {
    N r[3] = {apart(target, source, 0), apart(target, source, 1), apart(target, source, 2)};
    FARFOLD_IN_REGISTERS
    for (int i = 0; pairs != RoughPairs::floats && i < 3; ++i) {
      r[i] *= steps[i][i];
      FARFOLD_IN_REGISTERS
      for (int j = i + 1; pairs == RoughPairs::short_range && j < 3; ++j)
        r[i] += steps[i][j] * r[j];
    }
    const N square = r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
    const N inverse = where_positive(square, rsqrt(square));
    N charge = source.charge;
    N slope;
    if constexpr (pairs == RoughPairs::short_range) {
      const N x = 2 * square - 1;
      charge = where_positive(1 - square, charge);
      const N within = min(x, 1);
      sums[0] += charge * (inverse - smooth(0, within));
      slope = charge * (inverse * inverse * inverse - smooth(1, within));
    } else {
      const N potential = charge * inverse;
      sums[0] += potential;
      slope = potential * inverse * inverse;
    }
    FARFOLD_IN_REGISTERS
    for (int i = 1; i < size; ++i) sums[i] -= slope * r[i - 1];
  }

  /// Integers wrap around, as a periodic cell does.
  template <class N>
  [[nodiscard]] FARFOLD_HOST_DEVICE N apart(const Target<N>& target, const Source& source,
                                            int axis) const {
    const auto difference = target.values[axis] - source.values[axis];
    if constexpr (pairs == RoughPairs::floats) {
      return N::of(difference);
    } else {
#ifdef __CUDACC__
      return N::of(static_cast<float>(static_cast<std::int32_t>(difference)));
#else
      using Integers = typename VectorOf<std::int32_t, sizeof(N)>::Type;
      const Integers whole = __builtin_convertvector(difference, Integers);
      return N::of(__builtin_convertvector(whole, typename N::Raw));
#endif
    }
  }

  template <class N>
  [[nodiscard]] FARFOLD_HOST_DEVICE N smooth(int order, const N& x) const {
    N value = coefficients[order][terms - 1];
    FARFOLD_IN_REGISTERS
    for (int term = terms - 2; term >= 0; --term) value = value * x + coefficients[order][term];
    return value;
  }
};

}  // namespace farfold::detail
