// Finds the points that are whole lattice vectors from a source, to rounding.
//
// The sources enter a hash table under the small cell of the box that holds them. Its slots are
// probed in turn, and of two entries the lower keeps a slot. So the table is the same whatever the
// order of the threads, even where a crowded cell's last entries are dropped. Most points are
// alone in their cells, and a sieve that fits in a cache spares them the table.

#include <cmath>

#include "fmm/arrays/scramble.hpp"
#include "fmm/geometry/point_tree.hpp"
#include "lattice/digits.hpp"
#include "tree/backend/backend.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace copies {

constexpr std::uint64_t vacant = ~std::uint64_t{0};
constexpr int most_probes = 64;

/// An entry is a cell's hash, and below it a source.
struct Table {
  CopySearch search;
  /// For 16 hashes a word: whether a point is near such a cell, and above that whether two are.
  std::uint32_t* sieve;
  std::uint64_t words;
  std::uint64_t* slots;
  std::uint64_t homes;

  /// Whether a point of `box` may be a period from `x`.
  [[nodiscard]] FARFOLD_WORKER bool reaches(const Point& x, const Box& box) const {
    bool far = false;
    for (int axis = 0; axis < 3; ++axis) {
      const double least = 1 - search.slack[axis];
      const double at = search.lattice.fraction(x, axis);
      far = far || (search.lattice.repeats[axis] &&
                    (at - box.low[axis] >= least || box.high[axis] - at >= least));
    }
    return far;
  }

  /// Of a wrapped point's fraction, moved by `shift` cells. The offset keeps crystals off the
  /// cells' faces.
  [[nodiscard]] FARFOLD_WORKER std::int64_t cell(double at, int axis, double shift) const {
    const double place = at * search.cells[axis] + (0.382 + shift);
    if (!(std::fabs(place) < 0x1p62)) return 0;
    auto index = static_cast<std::int64_t>(place);
    if (static_cast<double>(index) > place) --index;
    if (!search.lattice.repeats[axis]) return index;
    const auto count = static_cast<std::int64_t>(search.cells[axis]);
    return index < 0 ? index + count : index >= count ? index - count : index;
  }

  FARFOLD_WORKER static std::uint64_t hash(std::uint64_t x, std::uint64_t y, std::uint64_t z) {
    return scramble(scramble(0) * x + scramble(1) * y + z) >> 32;
  }

  /// Calls `visit(key, is_own)` for the cells that may hold a wrapped point's copies.
  template <class Visit>
  FARFOLD_WORKER void each_key(const Point& x, const Visit& visit) const {
    std::int64_t cells[3][2];
    int twofold = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double margin = std::fmin(search.slack[axis] * search.cells[axis], 0.25);
      const double at = search.lattice.fraction(x, axis);
      cells[axis][0] = cell(at, axis, 0);
      cells[axis][1] = cell(at, axis, margin);
      if (cells[axis][1] == cells[axis][0]) cells[axis][1] = cell(at, axis, -margin);
      if (cells[axis][1] != cells[axis][0]) twofold |= 1 << axis;
    }
    for (int corner = twofold;; corner = (corner - 1) & twofold) {
      visit(hash(cells[0][corner & 1], cells[1][corner >> 1 & 1], cells[2][corner >> 2]),
            corner == 0);
      if (corner == 0) return;
    }
  }

  [[nodiscard]] FARFOLD_WORKER std::uint32_t& word_of(std::uint64_t key) const {
    return sieve[key * words >> 32];
  }

  FARFOLD_WORKER void mark(std::uint64_t key) const {
    const std::uint32_t once = 1U << key % 16;
    if ((atomic_or(word_of(key), once) & once) != 0) atomic_or(word_of(key), once << 16);
  }

  [[nodiscard]] FARFOLD_WORKER bool has_company(std::uint64_t key) const {
    return (word_of(key) >> (16 + key % 16) & 1) != 0;
  }

  [[nodiscard]] FARFOLD_WORKER std::uint64_t home(std::uint64_t key) const {
    return key * homes >> 32;
  }

  FARFOLD_WORKER void insert(std::uint64_t key, std::int64_t source) const {
    std::uint64_t entry = key << 32 | source;
    for (std::uint64_t slot = home(key); slot < home(entry >> 32) + most_probes; ++slot) {
      const std::uint64_t seen = atomic_min(slots[slot], entry);
      if (seen == vacant) return;
      if (seen > entry) entry = seen;
    }
  }

  /// Calls `visit(source)` for those near a wrapped point, and perhaps for others.
  template <class Visit>
  FARFOLD_WORKER void around(const Point& x, const Visit& visit) const {
    each_key(x, [&](std::uint64_t key, bool /*is_own*/) {
      for (const std::uint64_t* slot = slots + home(key); *slot != vacant && *slot >> 32 <= key;
           ++slot) {
        if (*slot >> 32 == key) visit(static_cast<std::int32_t>(*slot));
      }
    });
  }

  /// For points as they were given.
  [[nodiscard]] FARFOLD_WORKER bool are_copies(const Point& a, const Point& b) const {
    const Lattice& lattice = search.lattice;
    const Point apart = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    Point counts{};
    Point sizes{};
    for (int axis = 0; axis < 3; ++axis) {
      if (lattice.repeats[axis]) counts[axis] = -std::rint(lattice.fraction(apart, axis));
      const double size =
          std::fmax(std::fabs(lattice.fraction(a, axis)) + std::fabs(lattice.fraction(b, axis)),
                    search.least[axis]);
      for (int i = 0; i < 3; ++i) sizes[i] += size * std::fabs(lattice.vectors[axis][i]);
    }
    const Point rest = lattice.shifted(apart, counts);
    for (int i = 0; i < 3; ++i) {
      if (std::fabs(rest[i]) > search.rounding * sizes[i]) return false;
    }
    return dot(counts, counts) != 0;
  }
};

/// Of two copies, the one nearer to 0 has more digits.
FARFOLD_WORKER inline bool precedes(PointArray points, std::int32_t a, std::int32_t b) {
  const auto size = [](const Point& x) {
    return std::fabs(x[0]) + std::fabs(x[1]) + std::fabs(x[2]);
  };
  return size(points[a]) != size(points[b]) ? size(points[a]) < size(points[b]) : a < b;
}

}  // namespace copies

bool fit_in_floats(Workspace& workspace, PointArray points) {
  const Counts<1> first = minima<1>(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    bool fits = true;
    for (int axis = 0; axis < 3; ++axis)
      fits = fits && has_float_digits(points.coordinate(i, axis));
    return Counts<1>{fits ? no_index : i};
  });
  return first[0] == no_index;
}

void merge_copies(Workspace& workspace, const CopySearch& search, PointArray given_sources,
                  PointArray sources, PointArray given, PointArray points) {
  constexpr const char* what = "the search for periodic copies";
  const Workspace::Frame frame(workspace);
  const bool are_sources = points.first == sources.first;
  copies::Table table{};
  table.search = search;
  // The sources come first. A point that can have no copy has no key.
  const std::int64_t first_point = are_sources ? 0 : sources.size;
  const std::int64_t count = first_point + points.size;
  auto* const keys = workspace.take_filled<std::uint64_t>(count, 0xff, what);
  table.words = count;
  table.sieve = workspace.take_filled<std::uint32_t>(count, 0, what);
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    const bool is_source = i < sources.size;
    if (is_source ? !table.reaches(given_sources[i], table.search.points)
                  : !table.reaches(given[i - first_point], table.search.sources)) {
      return;
    }
    table.each_key(is_source ? sources[i] : points[i - first_point],
                   [&](std::uint64_t key, bool is_own) {
                     if (is_own) {
                       keys[i] = key;
                     } else {
                       table.mark(key);
                     }
                   });
  });
  // In loops so short, a CPU waits for many words at once.
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
#ifndef __CUDACC__
    constexpr int ahead = 16;
    if (i + ahead < count && keys[i + ahead] != copies::vacant)
      __builtin_prefetch(&table.word_of(keys[i + ahead]), 1);
#endif
    if (keys[i] != copies::vacant) table.mark(keys[i]);
  });
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    if (keys[i] != copies::vacant) keys[i] = table.has_company(keys[i]) ? keys[i] : copies::vacant;
  });

  table.homes = 2 * sources.size;
  table.slots =
      workspace.take_filled<std::uint64_t>(2 * sources.size + copies::most_probes, 0xff, what);
  for_each(workspace, sources.size, [=] FARFOLD_WORKER(std::int64_t i) {
    if (keys[i] != copies::vacant) table.insert(keys[i], i);
  });
  auto* const originals = workspace.take<std::int32_t>(points.size, what);
  for_each(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int32_t own = are_sources ? static_cast<std::int32_t>(i) : -1;
    std::int32_t best = own;
    if (keys[first_point + i] != copies::vacant) {
      table.around(points[i], [&](std::int32_t source) {
        if (source == own || !table.are_copies(given[i], given_sources[source])) return;
        if (best < 0 || copies::precedes(given_sources, source, best)) best = source;
      });
    }
    originals[i] = best == own ? -1 : best;
  });
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): wrapped points are the library's own
  auto* const moved = static_cast<Point*>(const_cast<void*>(points.first));
  for_each(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    std::int32_t source = originals[i];
    if (source < 0) return;
    while (are_sources && originals[source] >= 0) source = originals[source];
    moved[i] = sources[source];
  });
}

}  // namespace farfold::detail::FARFOLD_BACKEND
