#pragma once

// The direct interaction on the CPU. A group's sources are gathered into dense columns, and each of
// its targets sweeps them a vector at a time.

#include <algorithm>
#include <utility>

#include "farfold/p2p/direct.hpp"
#include "farfold/p2p/pairs.hpp"

namespace farfold::detail {

/// The next sources of a group: a column for each part of their points, then one for each input.
template <class Mode>
class SourceColumns {
 public:
  using Real = typename Mode::Real;

  /// A column of `storage` holds `capacity` sources, and starts `stride` after the one before.
  struct Layout {
    int inputs, capacity, stride;
  };

  SourceColumns(const DirectJob& job, const TargetGroup& group, Real* storage, Layout layout)
      : job_(job),
        group_(group),
        origin_(Mode::origin(job, group)),
        storage_(storage),
        layout_(layout) {}

  /// Returns false when there are none left. Pads to a multiple of `lanes` with zero inputs.
  bool refill(int lanes) {
    size = guarded = 0;
    while (run_ < group_.runs && size < layout_.capacity) {
      const SourceRun run = job_.runs[group_.first_run + run_];
      const int count = std::min(run.end - run.begin - taken_, layout_.capacity - size);
      if (Mode::is_periodic(job_)) {
        append<true>(run.begin + taken_, count);
      } else {
        append<false>(run.begin + taken_, count);
      }
      if (run_ == 0) {
        first_ = run.begin + taken_;
        guarded = size;
      }
      taken_ += count;
      if (run.begin + taken_ == run.end) {
        ++run_;
        taken_ = 0;
      }
    }
    for (; size % lanes != 0; ++size) {
      for (int i = 0; i < Mode::parts + layout_.inputs; ++i) {
        column(i)[size] = i < Mode::parts ? column(i)[size - 1] : 0;
      }
    }
    return size != 0;
  }

  [[nodiscard]] Real* column(int index) const { return storage_ + index * layout_.stride; }

  template <class N>
  void read_target(int index, N (&target)[Mode::parts]) const {
    Mode::read(Mode::point(job_.targets, group_.first_target + index), origin_,
               [&](int part, Real value) { target[part] = value; });
  }

  template <class N>
  [[nodiscard]] Separation<N> separation(const N (&target)[Mode::parts], int place) const {
    N source[Mode::parts];
    for (int part = 0; part < Mode::parts; ++part) source[part] = N::load(column(part) + place);
    return {target, source};
  }

  /// Adds what the sources at distance zero give the `index`-th target, if they are at most
  /// `count`.
  [[gnu::noinline]] void add_limits(Limits limits, int index, int count, Real* field) const {
    Number<Real> target[Mode::parts];
    read_target(index, target);
    const std::int32_t excluded = excluded_source(job_, group_.first_target + index);
    // Mostly there is one, and it has the target's number.
    int place = std::clamp(group_.first_target + index - first_, 0, guarded - 1);
    for (int tried = 0; tried < guarded && count != 0; ++tried) {
      if (separation(target, place).apart().raw == 0) {
        --count;
        for (const auto& [output, input, value] : first_ + place == excluded ? Limits() : limits) {
          field[output] += static_cast<Real>(value) * column(Mode::parts + input)[place];
        }
      }
      if (++place == guarded) place = 0;
    }
  }

  int size = 0;
  int guarded = 0;  ///< the leading sources, which may be at distance zero

 private:
  template <bool periodic>
  void append(std::int64_t first, int count) {
    const auto* const points = Mode::point(job_.sources, first);
    const Real* const given = static_cast<const Real*>(job_.charges) + first * layout_.inputs;
    const int start = size;
    for (int i = 0; i < count; ++i) {
      typename Mode::Coordinate x[3] = {points[3 * i], points[3 * i + 1], points[3 * i + 2]};
      if (periodic) Mode::wrap(job_, group_, x);
      Mode::read(x, origin_, [&](int part, Real value) { column(part)[start + i] = value; });
    }
    for (int input = 0; input < layout_.inputs; ++input) {
      Real* const to = column(Mode::parts + input) + start;
      for (int i = 0; i < count; ++i) to[i] = given[i * layout_.inputs + input];
    }
    size += count;
  }

  const DirectJob& job_;
  const TargetGroup& group_;
  const typename Mode::Coordinate* origin_;
  Real* storage_;
  Layout layout_;
  int run_ = 0;
  int taken_ = 0;
  std::int32_t first_ = 0;  ///< the number of the first guarded source
};

/// The zeroed fields of a group.
template <class Real>
Real* cleared_fields(const DirectJob& job, const TargetGroup& group, int outputs) {
  Real* const fields = static_cast<Real*>(job.fields) + std::int64_t{group.first_output} * outputs;
  std::fill_n(fields, group.targets * outputs, 0);
  return fields;
}

/// Calls `body(i)` for 0 <= i < count. A loop over vectors would keep them in memory.
template <int count, class Body>
void unrolled(const Body& body) {
  [&]<int... i>(std::integer_sequence<int, i...>) {
    (body(i), ...);
  }(std::make_integer_sequence<int, count>{});
}

/// Adds the columns to the field of the `index`-th target.
template <class Mode, class N, class Pair>
void sweep(const Pair& pair, const SourceColumns<Mode>& columns, Limits limits, int index,
           typename Mode::Real* field) {
  N target[Mode::parts];
  columns.read_target(index, target);
  const auto add = [&](const Separation<N>& d, int place, N* to) {
    N in[Pair::inputs];
    unrolled<Pair::inputs>(
        [&](int i) { in[i] = N::load(columns.column(Mode::parts + i) + place); });
    pair.add(d.r, d.square(), in, to);
  };
  N sums[Pair::outputs];
  unrolled<Pair::outputs>([&](int i) { sums[i] = 0; });
  N apart = 0;
  int place = 0;
  for (; place < columns.guarded; place += N::lanes) {
    const Separation<N> d = columns.separation(target, place);
    N terms[Pair::outputs];
    unrolled<Pair::outputs>([&](int i) { terms[i] = -0.0; });
    add(d, place, terms);
    unrolled<Pair::outputs>([&](int i) { sums[i] += where_positive(d.apart(), terms[i]); });
    apart += where_positive(d.apart(), N(1));
  }
  const int coincident = limits.empty() ? 0 : place - static_cast<int>(apart.sum());
  for (; place < columns.size; place += N::lanes)
    add(columns.separation(target, place), place, sums);
  unrolled<Pair::outputs>([&](int i) { field[i] += sums[i].sum(); });
  if (coincident != 0) SourceColumns<Mode>(columns).add_limits(limits, index, coincident, field);
}

template <class Mode, int bytes, class Pair>
void sum_group(const Pair pair, const DirectJob& job, const TargetGroup& group, Limits limits) {
  using Real = typename Mode::Real;
  using N = Number<Real, bytes>;
  // As many as suit the first-level cache. The padding keeps the columns out of each other's sets.
  constexpr int capacity = 4096 / sizeof(Real);
  constexpr int stride = capacity + 16;
  alignas(64) Real storage[(Mode::parts + Pair::inputs) * stride];
  Real* const fields = cleared_fields<Real>(job, group, Pair::outputs);
  SourceColumns<Mode> columns(job, group, storage, {Pair::inputs, capacity, stride});
  while (columns.refill(N::lanes)) {
    for (int index = 0; index < group.targets; ++index) {
      sweep<Mode, N>(pair, columns, limits, index, fields + index * Pair::outputs);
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
