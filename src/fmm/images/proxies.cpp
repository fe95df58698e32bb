#include "fmm/images/proxies.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"
#include "farfold/operators.hpp"
#include "operators/chebyshev.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the images' proxies";

/// Some bins along an axis, where the unit cell has those from 0 on.
struct Interval {
  std::int64_t begin, end;

  auto operator<=>(const Interval&) const = default;
};

/// An expansion. Along the axes that are still to do, it has one bin.
struct Node {
  int shell;  ///< the supercell's two follow the shells
  std::array<Interval, 3> sides;

  auto operator<=>(const Node&) const = default;
};

/// The matrices that take a bin's nodes to an interval's, summed over the bin's images in it.
class AxisMatrices {
 public:
  explicit AxisMatrices(int order) : nodes_(chebyshev_nodes(order)) {}

  std::int32_t find(std::int64_t length, std::int64_t first, std::int64_t count,
                    std::int64_t period) {
    const auto [found, is_new] =
        known_.try_emplace({length, first, count, count == 1 ? 0 : period}, known_.size());
    if (!is_new) return found->second;
    const std::size_t order = nodes_.size();
    const std::size_t start = values.size();
    values.resize(start + order * order);
    for (std::int64_t image = 0; image < count; ++image) {
      for (std::size_t from = 0; from < order; ++from) {
        const auto middle = static_cast<double>(2 * (first + image * period) + 1 - length);
        const std::vector<double> weights =
            lagrange_polynomials(nodes_, (middle + nodes_[from]) / static_cast<double>(length));
        for (std::size_t to = 0; to < order; ++to) values[start + to * order + from] += weights[to];
      }
    }
    return found->second;
  }

  std::vector<double> values;  ///< [matrix][to][from]

 private:
  std::vector<double> nodes_;
  std::map<std::array<std::int64_t, 4>, std::int32_t> known_;
};

/// Calls `visit(interval)` for those of a shell that may hold an image of `bin`.
template <class Visit>
void each_interval(const Shells& shells, int shell, int axis, std::int64_t bin,
                   const Visit& visit) {
  const std::int64_t bins = shells.bins[axis];
  if (shell >= std::ssize(shells.box_sides)) {
    const std::int64_t margin = shells.in_supercell[axis] * bins;
    return visit(Interval{-margin, bins + margin});
  }
  const auto pieces = [&](std::int64_t length) {
    return ceil_div(length, shells.box_sides[shell][axis]);
  };
  const std::int64_t own = ((bin + 1) * pieces(bins) - 1) / bins;
  visit(Interval{bins * own / pieces(bins), bins * (own + 1) / pieces(bins)});
  const std::int64_t inner = shells.margins[shell][axis];
  for (const auto [begin, end] : {Interval{0, inner}, {inner, shells.margins[shell + 1][axis]}}) {
    for (std::int64_t piece = 0, count = pieces(end - begin); piece < count; ++piece) {
      const std::int64_t low = begin + (end - begin) * piece / count;
      const std::int64_t high = begin + (end - begin) * (piece + 1) / count;
      visit(Interval{bins + low, bins + high});
      visit(Interval{-high, -low});
    }
  }
}

/// Whether an expansion whose first `done` sides are known may become a box: one beyond the inner
/// margin, of an image that follows the unit cell in lexical order.
bool is_needed(const Shells& shells, const Node& node, int done) {
  if (node.shell >= std::ssize(shells.box_sides)) return true;
  const BinCounts& inner = shells.margins[node.shell];
  bool follows = false;
  bool is_outside = false;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [begin, end] = node.sides[axis];
    if (axis >= done) {
      is_outside = is_outside || shells.margins[node.shell + 1][axis] != inner[axis];
      continue;
    }
    if (!follows && begin < 0) return false;
    follows = follows || begin >= shells.bins[axis];
    is_outside = is_outside || end <= -inner[axis] || begin >= shells.bins[axis] + inner[axis];
  }
  return is_outside;
}

struct Entry {
  Node result;
  AxisTerm term;
};

/// All that the `inputs` add to along one axis, by their results.
std::vector<Entry> entries_along(const Shells& shells, int axis, std::span<const Node> inputs,
                                 AxisMatrices& matrices) {
  const int box_shells = static_cast<int>(shells.box_sides.size());
  const int all = box_shells + (shells.has_far_images ? ProxyMap::supercell_count : 0);
  const std::int64_t period = shells.bins[axis];
  std::vector<Entry> entries;
  for (std::int32_t input = 0; input < std::ssize(inputs); ++input) {
    if (input % 4096 == 4095) check_interrupt();
    Node node = inputs[input];
    const std::int64_t bin = node.sides[axis].begin;
    const int end = axis == 0 ? all : node.shell + 1;
    for (; node.shell < end; ++node.shell) {
      each_interval(shells, node.shell, axis, bin, [&](Interval interval) {
        node.sides[axis] = interval;
        const std::int64_t length = interval.end - interval.begin;
        const bool alone = node.shell == box_shells + ProxyMap::of_the_unit_cell;
        const std::int64_t first =
            alone ? bin - interval.begin : ((bin - interval.begin) % period + period) % period;
        if (first >= length || !is_needed(shells, node, axis + 1)) return;
        const std::int64_t count = alone ? 1 : ceil_div(length - first, period);
        entries.push_back({node, {input, matrices.find(length, first, count, period)}});
      });
    }
  }
  std::ranges::stable_sort(entries, {}, &Entry::result);
  return entries;
}

ProxyBox box_of(const Shells& shells, const Node& node) {
  ProxyBox box{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto [begin, end] = node.sides[axis];
    const auto halves = static_cast<double>(2 * shells.bins[axis]);
    box.middle[axis] = static_cast<double>(begin + end) / halves;
    box.half_side[axis] = static_cast<double>(end - begin) / halves;
  }
  return box;
}

}  // namespace

ProxyMap::ProxyMap(const Device& device, const Shells& shells, std::span<const std::uint32_t> bins,
                   Stream stream)
    : order_(shells.order), bins_(device, bins, what, stream) {
  std::vector<Node> nodes;
  for (const std::int64_t bin : bins) {
    const BinCounts place = {bin / shells.bins[2] / shells.bins[1],
                             bin / shells.bins[2] % shells.bins[1], bin % shells.bins[2]};
    nodes.push_back(
        {0, {{{place[0], place[0] + 1}, {place[1], place[1] + 1}, {place[2], place[2] + 1}}}});
  }
  firsts_[1] = std::ssize(nodes);
  AxisMatrices matrices(order_);
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<Entry> entries = entries_along(shells, axis, nodes, matrices);
    std::vector<std::int32_t> begins, back_begins(nodes.size() + 1);
    std::vector<AxisTerm> terms, back_terms(entries.size());
    for (const Entry& entry : entries) ++back_begins[entry.term.input + 1];
    std::partial_sum(back_begins.begin(), back_begins.end(), back_begins.begin());
    std::vector<std::int32_t> next = back_begins;
    nodes.clear();
    for (const auto& [result, term] : entries) {
      if (nodes.empty() || nodes.back() != result) {
        nodes.push_back(result);
        begins.push_back(static_cast<std::int32_t>(terms.size()));
      }
      terms.push_back(term);
      back_terms[next[term.input]++] = {static_cast<std::int32_t>(nodes.size()) - 1, term.matrix};
    }
    begins.push_back(static_cast<std::int32_t>(terms.size()));
    rows_[0][axis] = {{device, begins, what, stream}, {device, terms, what, stream}};
    rows_[1][axis] = {{device, back_begins, what, stream}, {device, back_terms, what, stream}};
    firsts_[axis + 2] = firsts_[axis + 1] + std::ssize(nodes);
  }
  std::vector<ProxyBox> boxes;
  for (const Node& node : nodes) {
    if (node.shell < std::ssize(shells.box_sides)) boxes.push_back(box_of(shells, node));
  }
  boxes_ = {device, boxes, what, stream};
  matrices_ = {device, matrices.values, what, stream};
}

template <class Real>
void ProxyMap::run(const Device& device, int axis, bool back, const double* from, int components,
                   Real* to, Stream stream) const {
  const Rows& rows = rows_[back ? 1 : 0][axis];
  const ApplyAlongAxis<Real> step{rows.begins.data(),
                                  rows.terms.data(),
                                  matrices_.data(),
                                  order_,
                                  axis,
                                  back,
                                  components,
                                  from,
                                  to};
  for_each_row(device, (std::ssize(rows.begins) - 1) * components * order_ * order_, step, stream);
}

void ProxyMap::spread(const Device& device, double* values, int components, Stream stream) const {
  const int size = components * order_ * order_ * order_;
  for (int axis = 0; axis < 3; ++axis) {
    run(device, axis, false, values + firsts_[axis] * size, components,
        values + firsts_[axis + 1] * size, stream);
  }
}

template <class Real>
void ProxyMap::collect(const Device& device, double* values, int components, Real* bins,
                       Stream stream) const {
  const int size = components * order_ * order_ * order_;
  for (int axis = 2; axis > 0; --axis) {
    run(device, axis, true, values + firsts_[axis + 1] * size, components,
        values + firsts_[axis] * size, stream);
  }
  run(device, 0, true, values + firsts_[1] * size, components, bins, stream);
}

template void ProxyMap::collect(const Device&, double*, int, float*, Stream) const;
template void ProxyMap::collect(const Device&, double*, int, double*, Stream) const;

}  // namespace farfold::detail
