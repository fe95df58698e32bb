#pragma once

// The direct interaction on the CPU. A group's sources are gathered into dense columns, and each of
// its targets sweeps them a vector at a time.

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "farfold/p2p/direct.hpp"
#include "farfold/p2p/pairs.hpp"

namespace farfold::detail {

/// Calls `body(i)` for 0 <= i < count. A loop over vectors would keep them in memory.
template <int count, class Body>
void unrolled(const Body& body) {
  [&]<int... i>(std::integer_sequence<int, i...>) {
    (body(i), ...);
  }(std::make_integer_sequence<int, count>{});
}

template <class Real, int bytes>
bool any_below(const Number<Real, bytes>& x, const Number<Real, bytes>& bound) {
  return Instructions<bytes>::any_negative((x - bound).raw);
}

/// The next sources of a group: `point_columns` for their points, then a column for each input.
template <class Mode>
class SourceColumns {
 public:
  using Real = typename Mode::Real;
  using Coordinate = typename Mode::Coordinate;

  /// Points in double become floats, measured from the group's first target. The doubles follow,
  /// in two columns an axis, and serve the pairs that are too close for that.
  static constexpr bool rounds = !std::is_same_v<Real, Coordinate>;
  static constexpr int point_columns = rounds ? 9 : 3;

  template <class N>
  struct Target {
    const Coordinate* point;
    N place[3];
    /// The square of the distance within which a source needs `measure`.
    N close;
    double core;

    /// The factors on the terms of pairs that were measured: 0 at distance zero.
    [[nodiscard]] N shares(const N& apart, const N& square) const {
      return where_positive(apart, core == 0 ? 1 : core_share(square, N(core_slope<Real>(core))));
    }
  };

  /// A column of `storage` holds `capacity` sources, and starts `stride` after the one before.
  struct Layout {
    int inputs, capacity, stride;
  };

  SourceColumns(const DirectJob& job, const TargetGroup& group, Real* storage, Layout layout)
      : job_(job),
        group_(group),
        origin_(Mode::point(job.targets, group.first_target)),
        storage_(storage),
        layout_(layout),
        periodic_(Mode::is_periodic(job)) {
    for (const SourceRun run : std::span(job.runs + group.first_run, group.runs)) {
      end_ = std::max(end_, run.end);
    }
  }

  /// Returns false when there are none left. Pads to a multiple of `lanes` with zero inputs. All
  /// kernels share its code.
  template <int bytes>
  [[gnu::noinline]] bool refill(int lanes) {
    with_vectors<bytes>([&](auto) { gather(); });
    const int padded = (size + lanes - 1) / lanes * lanes;
    for (int axis = 0; axis < 3 && size != padded; ++axis) {
      std::fill(column(axis) + size, column(axis) + padded, column(axis)[size - 1]);
      for (int i = size; rounds && i < padded; ++i) exact(axis)[i] = exact(axis)[size - 1];
    }
    for (int i = 0; i < layout_.inputs; ++i) std::fill(input(i) + size, input(i) + padded, 0);
    size = padded;
    return size != 0;
  }

  [[nodiscard]] Real* input(int index) const { return column(point_columns + index); }

  [[nodiscard]] bool has_cores() const { return job_.target_cores != nullptr; }
  /// The leading sources, whose terms may be left out or fade.
  [[nodiscard]] int watched() const { return has_cores() ? size : guarded; }

  template <class N>
  [[nodiscard]] Target<N> target(int index) const {
    const Coordinate* const x = Mode::point(job_.targets, group_.first_target + index);
    const Real place[3] = {rounded(x, 0), rounded(x, 1), rounded(x, 2)};
    // At an eighth of the target's distance from the origin, rounding costs r three bits.
    const Real close = std::numeric_limits<Real>::min() + (rounds ? square_of(place) / 64 : 0);
    const double core = has_cores() ? job_.target_cores[group_.first_target + index] : 0;
    return {x, {place[0], place[1], place[2]}, std::max<double>(close, core * core), core};
  }

  /// The target minus a vector of sources, as the first three columns have them.
  template <class N>
  void subtract(const Target<N>& target, int place, N (&r)[3]) const {
    unrolled<3>([&](int axis) { r[axis] = target.place[axis] - N::load(column(axis) + place); });
  }

  /// The same from the points as they were given. The result is 0 where they coincide, and else
  /// positive, even if r^2 underflows.
  template <class N>
  N measure(const Target<N>& target, int place, N (&r)[3]) const {
    if constexpr (rounds) {
      Real gaps[4][N::lanes];
      for (int lane = 0; lane < N::lanes; ++lane) {
        Coordinate sum = -0.0;
        unrolled<3>([&](int axis) {
          const Coordinate gap = target.point[axis] - exact(axis)[place + lane];
          gaps[axis][lane] = static_cast<Real>(gap);
          sum += std::fabs(gap);
        });
        gaps[3][lane] = static_cast<Real>(sum * std::numeric_limits<Coordinate>::max());
      }
      unrolled<3>([&](int axis) { r[axis] = N::load(gaps[axis]); });
      return N::load(gaps[3]);
    } else {
      subtract(target, place, r);
      return abs(r[0]) + abs(r[1]) + abs(r[2]);
    }
  }

  /// Adds what the sources at distance zero give the `index`-th target, if they are at most
  /// `count`.
  [[gnu::noinline]] void add_limits(Limits limits, int index, int count, Real* field) const {
    const auto at = target<Number<Real>>(index);
    Number<Real> r[3];
    const std::int32_t excluded = excluded_source(job_, group_.first_target + index);
    // Mostly there is one, and it has the target's number.
    int place = std::clamp(group_.first_target + index - first_, 0, guarded - 1);
    for (int tried = 0; tried < guarded && count != 0; ++tried) {
      if (measure(at, place, r).raw == 0) {
        --count;
        for (const auto& [to, from, value] : first_ + place == excluded ? Limits() : limits) {
          field[to] += static_cast<Real>(value) * input(from)[place];
        }
      }
      if (++place == guarded) place = 0;
    }
  }

  int size = 0;
  int guarded = 0;  ///< the leading sources, which may be at distance zero

 private:
  using Exact [[gnu::may_alias]] = Coordinate;

  [[nodiscard]] Real* column(int index) const { return storage_ + index * layout_.stride; }
  [[nodiscard]] Exact* exact(int axis) const {
    return reinterpret_cast<Exact*>(column(3 + 2 * axis));
  }

  [[nodiscard]] Real rounded(const Coordinate* x, int axis) const {
    return static_cast<Real>(rounds ? x[axis] - origin_[axis] : x[axis]);
  }

  void gather() {
    constexpr int block = 8;
    const SourceColumns fixed = *this;  // which no store can change
    size = guarded = 0;
    while (run_ < group_.runs && size < layout_.capacity) {
      const SourceRun run = job_.runs[group_.first_run + run_];
      const std::int32_t first = run.begin + taken_;
      const int count = std::min(run.end - first, layout_.capacity - size);
      // Runs are short, so their last block goes on past their end wherever it can.
      const int room = std::min(end_ - first, layout_.capacity - size);
      int done = 0;
      for (; done < count && done + block <= room; done += block) {
        fixed.put<block>(first + done, size + done);
      }
      for (; done < count; ++done) fixed.put<1>(first + done, size + done);
      size += count;
      if (run_ == 0) {
        first_ = first;
        guarded = size;
      }
      taken_ += count;
      if (run.begin + taken_ == run.end) {
        ++run_;
        taken_ = 0;
      }
    }
  }

  /// Writes `count` consecutive sources to the columns.
  template <int count>
  void put(std::int64_t first, int place) const {
    using Block = Number<Real, count * sizeof(Real)>;
    const Coordinate* points = Mode::point(job_.sources, first);
    Coordinate images[count][3];
    if (periodic_) {
      std::memcpy(images, points, sizeof images);
      for (auto& x : images) Mode::wrap(job_, group_, x);
      points = Mode::point(images, 0);
    }
    Real places[3][count];
    Coordinate given[3][count];
    for (int i = 0; i < count; ++i) {
      unrolled<3>([&](int axis) {
        places[axis][i] = rounded(Mode::point(points, i), axis);
        given[axis][i] = Mode::point(points, i)[axis];
      });
    }
    unrolled<3>([&](int axis) {
      Block::load(places[axis]).store(column(axis) + place);
      using Half = Number<Coordinate, (count + 1) / 2 * sizeof(Coordinate)>;
      for (int i = 0; rounds && i < count; i += Half::lanes) {
        Half::load(given[axis] + i).store(exact(axis) + place + i);
      }
    });
    const int inputs = layout_.inputs;
    const Real* const charges = static_cast<const Real*>(job_.charges) + first * inputs;
    if (inputs == 1) return Block::load(charges).store(input(0) + place);
    for (int index = 0; index < inputs; ++index) {
      for (int i = 0; i < count; ++i) input(index)[place + i] = charges[i * inputs + index];
    }
  }

  const DirectJob& job_;
  const TargetGroup& group_;
  const Coordinate* origin_;
  Real* storage_;
  Layout layout_;
  bool periodic_;
  std::int32_t end_ = 0;  ///< the sources before it exist
  int run_ = 0;
  int taken_ = 0;
  std::int32_t first_ = 0;  ///< the number of the first guarded source
};

/// The fields of a group, zeroed unless the job adds.
template <class Real>
Real* cleared_fields(const DirectJob& job, const TargetGroup& group, int outputs) {
  Real* const fields = static_cast<Real*>(job.fields) + std::int64_t{group.first_output} * outputs;
  if (!job.add) std::fill_n(fields, group.targets * outputs, 0);
  return fields;
}

/// r^2, and the root that most kernels take of it.
template <class N>
struct RootedSquare : N {
  RootedSquare() = default;
  RootedSquare(const N& square) : N(square), inverse_root(rsqrt(square)) {}

  friend N rsqrt(const RootedSquare& square) { return square.inverse_root; }

  N inverse_root;
};

/// A target minus the sources of one turn of its sweep.
template <class Real, int bytes>
struct Turn {
  using N = Number<Real, bytes>;
  static constexpr int vectors = bytes == 16 ? 1 : 2;
  static constexpr int sources = vectors * N::lanes;
  /// Whether it's found a turn early, with its roots, so that nothing waits for those. With 16
  /// registers that pays only for a double's root, which takes a division.
  static constexpr bool is_ahead = bytes == 64 || (bytes == 32 && sizeof(Real) == 8);

  template <class Columns, class Target>
  Turn(const Columns& columns, const Target& target, int place) {
    unrolled<vectors>([&](int v) {
      columns.subtract(target, place + v * N::lanes, r[v]);
      squares[v] = square_of(r[v]);
    });
  }

  [[nodiscard]] bool any_square_below(const N& bound) const {
    return any_below(min(squares[0], squares[vectors - 1]), bound);
  }

  N r[vectors][3];
  std::conditional_t<is_ahead, RootedSquare<N>, N> squares[vectors];
};

/// Adds the columns to the field of the `index`-th target. Only a turn with a source close to it
/// measures its pairs with care, and leaves out the pairs at distance zero.
template <int bytes, class Mode, class Pair>
void sweep(const Pair& pair, const SourceColumns<Mode>& columns, Limits limits, int index,
           typename Mode::Real* field) {
  using T = Turn<typename Mode::Real, bytes>;
  using N = typename T::N;
  const auto target = columns.template target<N>(index);
  const auto add = [&](const N(&r)[3], const auto& square, int place, N* to) {
    N in[Pair::inputs];
    unrolled<Pair::inputs>([&](int i) { in[i] = N::load(columns.input(i) + place); });
    pair.template add<N>(r, square, in, to);
  };
  N sums[Pair::outputs];
  unrolled<Pair::outputs>([&](int i) { sums[i] = 0; });
  int coincident = 0;
  const auto add_with_care = [&](int place) {
    N r[3];
    const N apart = columns.measure(target, place, r);
    N terms[Pair::outputs];
    unrolled<Pair::outputs>([&](int i) { terms[i] = -0.0; });
    const N square = square_of(r);
    add(r, square, place, terms);
    const N shares = target.shares(apart, square);
    unrolled<Pair::outputs>([&](int i) { sums[i] += where_positive(shares, shares * terms[i]); });
    if (limits.empty() || place >= columns.guarded) return;
    coincident += N::lanes - static_cast<int>(where_positive(apart, N(1)).sum());
  };
  const int watched = columns.watched();
  T next(columns, target, 0);
  for (int place = 0; place < columns.size; place += T::sources) {
    const T turn = T::is_ahead ? next : T(columns, target, place);
    if constexpr (T::is_ahead) {
      next = T(columns, target, std::min(place + T::sources, columns.size - T::sources));
    }
    const bool may_be_close = columns.rounds || place < watched;
    if (may_be_close && turn.any_square_below(target.close)) [[unlikely]] {
      // A length that the compiler does not know keeps this loop from being unrolled.
      const int end = std::min(place + T::sources, columns.size);
      for (int at = place; at < end; at += N::lanes) add_with_care(at);
    } else {
      unrolled<T::vectors>(
          [&](int v) { add(turn.r[v], turn.squares[v], place + v * N::lanes, sums); });
    }
  }
  unrolled<Pair::outputs>([&](int i) { field[i] += sums[i].sum(); });
  if (coincident != 0) SourceColumns<Mode>(columns).add_limits(limits, index, coincident, field);
}

template <class Mode, int bytes, class Pair>
void sum_group(const Pair pair, const DirectJob& job, const TargetGroup& group, Limits limits) {
  using Real = typename Mode::Real;
  // As many as suit the first-level cache. The padding keeps the columns out of each other's sets.
  constexpr int capacity = 4096 / sizeof(Real);
  constexpr int stride = capacity + 16;
  alignas(64) Real storage[(SourceColumns<Mode>::point_columns + Pair::inputs) * stride];
  Real* const fields = cleared_fields<Real>(job, group, Pair::outputs);
  SourceColumns<Mode> columns(job, group, storage, {Pair::inputs, capacity, stride});
  while (columns.template refill<bytes>(Turn<Real, bytes>::sources)) {
    // The copy's address is never taken, so it stays in registers.
    const SourceColumns<Mode> filled = columns;
    for (int index = 0; index < group.targets; ++index) {
      sweep<bytes>(pair, filled, limits, index, fields + index * Pair::outputs);
    }
  }
}

/// `Direct::on_cpu` for a Pair.
template <class Pair>
auto direct_on_cpu(const Pair& pair) {
  return [pair](const DirectJob& job, const TargetGroup& group, Limits limits, int vector_bytes) {
    with_mode(job, [&]<class Mode>(Mode) {
      with_vectors(vector_bytes, [&](auto bytes) {
        sum_group<Mode, decltype(bytes)::value>(pair, job, group, limits);
      });
    });
  };
}

}  // namespace farfold::detail
