#include "operators/fields.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/arithmetic.hpp"
#include "farfold/operators.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// The sums that each field joins. With one, two that each carry a direction alone could merge.
constexpr int copies = 4;
/// Keeps the sums finite for any finite kernel.
constexpr double headroom = 0x1p-16;
/// The share of the nodes across the narrowest gap that are drawn. The second effort draws them
/// all.
constexpr double first_density = 0.5;
/// The fields of even the farthest offset, at a density of 1.
constexpr double least_draws = 4;
constexpr double least_trials = 2;
/// The trials of a near offset, as a share of its draws.
constexpr double trial_share = 0.2;

/// Source nodes, each with the weight of its field.
struct Draws {
  std::vector<Site> sites;
  std::vector<double> weights;

  /// Takes each node of a cell with the probability `chance(node)`, or surely above 1. The draws
  /// are evenly spaced in the sum of those, from `start` in [0, 1).
  template <class Chance>
  void add(const OffsetClass& entry, const Space& space, double start, Chance chance) {
    for (int node = 0; node < space.nodes(); ++node) {
      const double probability = std::min(chance(node), 1.0);
      start += probability;
      if (start < 1) continue;
      start -= 1;
      sites.push_back({entry.offset, space.digits_at(node)});
      weights.push_back(headroom * std::sqrt(entry.weight / probability));
    }
  }
};

/// [node]: its gap to the target cell over the least of all, to the power -8. The weak modes come
/// from the nearest sources.
std::vector<double> importance(const Offset& offset, const std::vector<double>& roots,
                               double least_square) {
  const auto square = [](int cells, double root) {
    const double gap = std::max(std::abs(cells + root / 2) - 0.5, 0.0);
    return gap * gap;
  };
  std::vector<double> found;
  for (const double x : roots) {
    for (const double y : roots) {
      for (const double z : roots) {
        const double ratio =
            least_square / (square(offset.x, x) + square(offset.y, y) + square(offset.z, z));
        found.push_back(ratio * ratio * (ratio * ratio));
      }
    }
  }
  return found;
}

/// Adds the fields of all source components into `count` sets of `width` sums. Each run of `width`
/// draws goes to every set, with random signs and, if there are several sets, a random rotation.
class Mixer {
 public:
  Mixer(const Assembler& assembler, const Draws& draws, int count, int width)
      : assembler_(assembler),
        sites_(draws.sites),
        count_(count),
        width_(width),
        factors_(assembler.source().components * count, static_cast<int>(sites_.size())) {
    std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): results must repeat
    for (int row = 0; row < factors_.rows(); ++row) {
      for (int i = 0; i < factors_.columns(); ++i) {
        factors_[row][i] = (random() & 1) != 0 ? draws.weights[i] : -draws.weights[i];
        if (i % width == 0) shifts_.push_back(count == 1 ? 0 : static_cast<int>(random() % width));
      }
    }
  }

  /// Fills the rows of one position, and returns the kernel's largest value there.
  double mix(const MirrorClasses& classes, int position, Matrix& result) const {
    constexpr int batch_values = 4096;
    const int targets = assembler_.target().components;
    const int entries = targets * assembler_.source().components;
    const int batch = round_up(batch_values / 8 / entries, width_);
    std::vector<double> values(std::size_t{8} * entries * batch);
    Matrix sums(8 * targets, count_ * width_);
    double peak = 0;
    for (int first = 0; first < factors_.columns(); first += batch) {
      const int size = std::min(batch, factors_.columns() - first);
      assembler_.sample_orbit(position, sites_.subspan(first, size), values.data());
      peak = std::max(peak, largest_magnitude({values.data(), std::size_t{8} * entries * size}));
      for (int row = 0; row < sums.rows(); ++row) {
        add({&values[std::size_t{1} * (row / targets) * entries * size], entries, size, size},
            row % targets, first, sums[row]);
      }
    }
    classes.split_orbits(position, sums, result);
    return peak;
  }

 private:
  /// `values` is [entry][site], from site `first` on.
  void add(MatrixView values, int target, int first, double* sums) const {
    const Space& source = assembler_.source();
    const int runs = ceil_div(factors_.columns(), width_);
    // An imaginary source gives i times the field of a real one.
    for (int s = 0; s < source.components; s += source.interleaved ? 2 : 1) {
      const std::span<const double> field = values.row(assembler_.entry(target, s));
      for (int done = 0; done < values.columns; done += width_) {
        const auto run = field.subspan(done, std::min(width_, values.columns - done));
        for (int set = 0; set < count_; ++set) {
          const int row = s * count_ + set;
          const int shift = shifts_[row * runs + (first + done) / width_];
          const auto head = std::min<std::size_t>(run.size(), width_ - shift);
          const double* const factors = factors_[row] + first + done;
          double* const own = sums + std::ptrdiff_t{set} * width_;
          add_products(factors, run.first(head), own + shift);
          add_products(factors + head, run.subspan(head), own);
        }
      }
    }
  }

  const Assembler& assembler_;
  std::span<const Site> sites_;
  int count_, width_;
  Matrix factors_;           ///< [source component][set] x [site]
  std::vector<int> shifts_;  ///< [source component][set][run]
};

}  // namespace

int square_gap(const OffsetClass& entry) {
  int sum = 0;
  for (const int cells : {entry.offset.x, entry.offset.y, entry.offset.z}) {
    const int gap = std::max(std::abs(cells) - 1, 0);
    sum += gap * gap;
  }
  return sum;
}

Fields sample_fields(const Assembler& assembler, const MirrorClasses& classes,
                     std::span<const OffsetClass> offsets, int effort) {
  const Space& source = assembler.source();
  const Space& target = assembler.target();
  const double density = std::ldexp(first_density, 2 * effort);
  const double uniform = 1.0 / source.nodes();
  const bool complete = !assembler.is_smooth() || density * least_draws * uniform > 0.07;

  const std::vector<double> roots = chebyshev_nodes(source.order);
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): results must repeat
  const auto start = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  const int least_square = square_gap(std::ranges::min(offsets, {}, square_gap));
  Draws draws;
  Draws trials;
  for (int index = 0; index < std::ssize(offsets); ++index) {
    const std::vector<double> near = importance(offsets[index].offset, roots, least_square);
    draws.add(offsets[index], source, start(), [&](int node) {
      return complete ? 1 : density * (near[node] + least_draws * uniform);
    });
    if (complete) continue;
    const double total = std::reduce(near.begin(), near.end());
    const double count = density * (least_trials + trial_share * total);
    trials.add(offsets[index], source, start(),
               [&](int node) { return count * (0.7 * near[node] / total + 0.3 * uniform); });
  }

  // A class has an eighth of the values, and seldom needs more vectors than half of those.
  const int values = effort == 0 ? std::min(source.size(), target.size()) : target.size();
  const int sums = std::max(values / 8 * 3 / 4 + 64, 112) * (complete || effort > 0 ? 4 : 1);
  const int width = round_up(sums / copies / (target.interleaved ? 2 : 1), 4);
  const auto trial_count = static_cast<int>(trials.sites.size());
  Fields fields{Matrix(target.size(), copies * width), Matrix(target.size(), trial_count), complete,
                0};
  const Mixer summed(assembler, draws, copies, width);
  const Mixer single(assembler, trials, 1, std::max(trial_count, 1));
  std::vector<double> peaks(target.positions());
  parallel_for(target.positions(), [&](int position) {
    peaks[position] = summed.mix(classes, position, fields.sums);
    if (complete) return;
    peaks[position] = std::max(peaks[position], single.mix(classes, position, fields.trials));
  });
  fields.unit = unit_of(largest_magnitude(peaks));
  return fields;
}

}  // namespace farfold::detail
