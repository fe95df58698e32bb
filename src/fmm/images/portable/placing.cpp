// Sorts points into the bins of their unit cell, and places their copies and proxies.

#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "fmm/arrays/scramble.hpp"
#include "fmm/images/images.hpp"
#include "tree/backend/backend.hpp"
#include "tree/portable/store.hpp"
#include "tree/search.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace placing {

constexpr const char* what = "the periodic images";
constexpr int bin_shift = 31;
/// A bin's points are cut at the multiples of this, so that a GPU shares them out.
#ifdef __CUDACC__
constexpr int piece_size = 64;
#else
constexpr int piece_size = 1024;
#endif

using Sums = PrefixSums<1, 1024>;

/// Where a point is in the grid.
struct Binned {
  FARFOLD_WORKER Binned(const BinGrid& grid, const Point& x) {
    for (int axis = 0; axis < 3; ++axis) {
      const double along = grid.cell.fraction(x, axis) * static_cast<double>(grid.bins[axis]);
      const auto last = static_cast<int>(grid.bins[axis] - 1);
      // Rounding may leave a point just outside the cell.
      bin[axis] = along < 0 ? 0 : along > last ? last : static_cast<int>(along);
      place[axis] = 2 * (along - bin[axis]) - 1;
    }
  }

  int bin[3];
  Point place;
};

/// The block of shifts that keep a point within the margin. Its copies are those that follow 0.
struct Shifts {
  FARFOLD_WORKER Shifts(const BinGrid& grid, const Point& x) {
    const Binned binned(grid, x);
    for (int axis = 0; axis < 3; ++axis) {
      const auto bins = static_cast<int>(grid.bins[axis]);
      const auto margin = static_cast<int>(grid.margin[axis]);
      below[axis] = (binned.bin[axis] + margin) / bins;
      sides[axis] = below[axis] + 1 + (bins - 1 - binned.bin[axis] + margin) / bins;
    }
    zero = (below[0] * sides[1] + below[1]) * sides[2] + below[2];
  }

  [[nodiscard]] FARFOLD_WORKER int copies() const {
    return sides[0] * sides[1] * sides[2] - zero - 1;
  }

  [[nodiscard]] FARFOLD_WORKER Point of(int copy) const {
    const int index = zero + 1 + copy;
    const int shift[3] = {index / sides[2] / sides[1] - below[0],
                          index / sides[2] % sides[1] - below[1], index % sides[2] - below[2]};
    return {static_cast<double>(shift[0]), static_cast<double>(shift[1]),
            static_cast<double>(shift[2])};
  }

  int below[3], sides[3];
  int zero;
};

/// Starts a running sum, whose total is in `total` after a wait.
template <class Count>
Sums add_up(Workspace& workspace, std::int64_t items, Count count, Counts<1>* total) {
  return scan<Sums>(
      workspace, items, [=] FARFOLD_WORKER(std::int64_t i) { return Sums::Values{count(i)}; },
      [=] FARFOLD_WORKER(const Sums& sums, int /*only*/) { return sums.wide_before(items); },
      total);
}

/// The sorted points of each bin.
struct BinRuns {
  const std::uint64_t* keys;
  std::int32_t points;
  const std::uint32_t* bins;

  [[nodiscard]] FARFOLD_WORKER SourceRun operator[](std::int64_t bin) const {
    const auto first_from = [&](std::uint64_t least) {
      return partition_point(0, points,
                             [&](std::int32_t i) { return keys[i] >> bin_shift < least; });
    };
    return {first_from(bins[bin]), first_from(std::uint64_t{bins[bin]} + 1)};
  }
};

struct CountPieces {
  BinRuns runs;
  SourceRun* found;

  FARFOLD_WORKER int operator()(std::int64_t bin) const {
    const SourceRun run = found[bin] = runs[bin];
    return run.begin == run.end ? 0 : (run.end - 1) / piece_size - run.begin / piece_size + 1;
  }
};

struct CountCopies {
  BinGrid grid;
  PointArray points;

  FARFOLD_WORKER int operator()(std::int64_t i) const { return Shifts(grid, points[i]).copies(); }
};

struct BeginsBin {
  const std::uint64_t* keys;

  FARFOLD_WORKER int operator()(std::int64_t i) const {
    return i == 0 || (keys[i] ^ keys[i - 1]) >> bin_shift != 0 ? 1 : 0;
  }
};

}  // namespace placing

void sort_into_bins(Workspace& workspace, const BinGrid& grid, PointArray points,
                    std::uint64_t* keys, std::int32_t* order) {
  for_each(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    const placing::Binned binned(grid, points[i]);
    const std::uint64_t bin =
        (binned.bin[0] * grid.bins[1] + binned.bin[1]) * grid.bins[2] + binned.bin[2];
    // Keys that are evenly spread are the quickest to sort.
    keys[i] = bin << placing::bin_shift | scramble(i) >> (64 - placing::bin_shift);
  });
  sort_keys(workspace, keys, order, points.size);
}

std::vector<std::uint32_t> occupied_bins(Workspace& workspace, const std::uint64_t* keys,
                                         std::int64_t count) {
  using namespace placing;
  const Workspace::Frame frame(workspace);
  auto* const total = workspace.take_result<Counts<1>>();
  const BeginsBin begins{keys};
  const Sums sums = add_up(workspace, count, begins, total);
  workspace.wait();
  std::vector<std::uint32_t> bins((*total)[0]);
  auto* const found = workspace.take<std::uint32_t>(std::ssize(bins), what);
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    if (begins(i) != 0) found[sums.before(i)] = static_cast<std::uint32_t>(keys[i] >> bin_shift);
  });
  copy_bytes(workspace.device(), bins.data(), found, bins.size() * sizeof bins[0],
             workspace.stream());
  return bins;
}

PointArray place_images(Workspace& workspace, const BinGrid& grid, PointArray points,
                        const std::uint64_t* keys, const Lagrange<double>& nodes, bool in_float,
                        Images& images) {
  using namespace placing;
  const auto make = [&]<class T>(Buffer<T>& array, std::int64_t size) {
    return (array = {workspace.device(), static_cast<std::size_t>(size), what}).data();
  };
  const auto bins = static_cast<std::int32_t>(images.proxies->bins().size());
  auto* const totals = workspace.take_result<Counts<1>>(2);
  auto* const runs = workspace.take<SourceRun>(bins, what);
  const BinRuns search{keys, static_cast<std::int32_t>(points.size), images.proxies->bins().data()};
  const Sums pieces_before = add_up(workspace, bins, CountPieces{search, runs}, totals);
  const Sums copies_before = add_up(workspace, points.size, CountCopies{grid, points}, totals + 1);
  workspace.wait();
  const std::int64_t piece_count = totals[0][0];
  const std::int64_t copies = totals[1][0];
  const int p = nodes.order;
  const std::int64_t proxies = std::ssize(images.proxies->boxes()) * p * p * p;
  if (copies + proxies > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorCode::unsupported, "the images of these points take ", copies + proxies,
         " copies and proxies, but the limit is ", std::numeric_limits<std::int32_t>::max());
  }

  PointArray binned{nullptr, in_float, points.size};
  binned.first = make(images.binned_storage, binned.bytes());
  images.binned = binned;
  const std::int32_t* const order = images.order.data();
  Leaf* const pieces = make(images.pieces, piece_count);
  Leaf* const pieces_of_bins = make(images.pieces_of_bins, piece_count);
  std::int32_t* const piece_of = make(images.piece_of, points.size);
  std::int32_t* const first_piece = make(images.first_piece, bins + 1);
  std::int32_t* const first_copy = make(images.first_copy, points.size + 1);
  std::int32_t* const originals = make(images.originals, copies);
  const ProxyBox* const boxes = images.proxies->boxes().data();
  auto* const placed = workspace.take<Point>(copies + proxies, what);

  const auto write_piece = [=] FARFOLD_WORKER(std::int64_t call) {
    const auto piece = static_cast<std::int32_t>(call);
    const std::int32_t bin =
        partition_point(1, bins, [&](std::int32_t i) { return pieces_before.before(i) <= piece; }) -
        1;
    const SourceRun run = runs[bin];
    const std::int32_t cut =
        (run.begin / piece_size + piece - pieces_before.before(bin)) * piece_size;
    const std::int32_t begin = cut < run.begin ? run.begin : cut;
    const std::int32_t end = run.end - cut < piece_size ? run.end : cut + piece_size;
    Leaf leaf{piece, begin, end - begin, {}, {1, 1, 1}};
    const Point place = Binned(grid, points[order[begin]]).place;
    for (int axis = 0; axis < 3; ++axis) {
      leaf.place[axis] = in_float ? static_cast<float>(place[axis]) : place[axis];
    }
    pieces[piece] = leaf;
    leaf.cell = bin;
    pieces_of_bins[piece] = leaf;
    piece_of[begin] = piece;  // L2P looks only where a piece begins
  };
  const auto write_copies = [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int32_t first = first_copy[i] = copies_before.before(i);
    if (i == points.size || copies_before.before(i + 1) == first) return;
    const Shifts shifts(grid, points[i]);
    for (int copy = 0; copy < shifts.copies(); ++copy) {
      placed[first + copy] = grid.cell.moved(points[i], shifts.of(copy));
      originals[first + copy] = static_cast<std::int32_t>(i);
    }
  };
  const auto write_proxy = [=] FARFOLD_WORKER(std::int64_t call) {
    const auto i = static_cast<int>(call);
    const ProxyBox& box = boxes[i / (p * p * p)];
    const int node[3] = {i / (p * p) % p, i / p % p, i % p};
    Point fractions = box.middle;
    for (int axis = 0; axis < 3; ++axis) {
      fractions[axis] += box.half_side[axis] * nodes.nodes[node[axis]];
    }
    placed[copies + i] = grid.cell.at(fractions);
  };
  const auto write_binned = [=] FARFOLD_WORKER(std::int64_t i) {
    store(binned, i, Binned(grid, points[order[i]]).place);
  };
  const auto write_first_piece = [=] FARFOLD_WORKER(std::int64_t bin) {
    first_piece[bin] = pieces_before.before(bin);
  };
  for_each(workspace, Loop{piece_count, write_piece}, Loop{bins + 1, write_first_piece},
           Loop{points.size + 1, write_copies}, Loop{proxies, write_proxy},
           Loop{points.size, write_binned});
  return {placed, false, copies + proxies};
}

}  // namespace farfold::detail::FARFOLD_BACKEND
