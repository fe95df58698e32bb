#include "m2l/cpu/pruning.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "cpu/tiles.hpp"

namespace farfold::detail::cpu {
namespace {

/// The relative error of sources, operators and products in float.
constexpr double float_error = 2e-7;
/// The share of the error budget that rounding to float may take in a double plan.
constexpr double rounding_share = 0.25;
/// Every operator keeps this many rows, however small, so that NaN and Inf get through it.
constexpr int least_depth = 8;

/// [group][offset]: how often the offset occurs in the group, in the full lists of one family.
///
/// All folded terms of a set of axes share one pattern. Pruning them then equals pruning their
/// offsets, and adjacent cells still cancel.
std::vector<std::vector<int>> count_uses(bool folded) {
  std::vector uses(folded ? 8 : offset_count, std::vector<int>(offset_count));
  for (int octant = 0; octant < 8; ++octant) {
    for (int slot = 0; slot < slot_count; ++slot) {
      const int offset = offset_index(slot_offset(octant, slot));
      const auto apart = [](int place) { return place / 2 == 1 ? 0 : 1; };
      const int axes = 4 * apart(slot / 36) + 2 * apart(slot / 6 % 6) + apart(slot % 6);
      if (offset >= 0) ++uses[folded ? axes : offset][offset];
    }
  }
  return uses;
}

/// What each group of operators loses by each cut. An entry's square is its share of the locals'
/// mean square, as in `OperatorSet::truncation`.
class Losses {
 public:
  Losses(const OperatorSet& set, bool folded, int strip_size)
      : modes_(set.modes), strips_(ceil_div(set.modes, strip_size)) {
    const std::vector<std::vector<int>> uses = count_uses(folded);
    tails_.assign(uses.size(), std::vector<double>(index(strips_, 0)));
    energies_.resize(uses.size());
#pragma omp parallel for schedule(dynamic)
    for (std::size_t group = 0; group < uses.size(); ++group) {
      std::vector<double>& tails = tails_[group];
      for (std::size_t offset = 0; offset < offset_count; ++offset) {
        if (uses[group][offset] == 0) continue;
        add_squares(&set.matrices[offset * modes_ * modes_], uses[group][offset], strip_size,
                    tails);
      }
      for (int strip = 0; strip < strips_; ++strip) {
        for (int a = modes_; a-- > 0;) tails[index(strip, a)] += tails[index(strip, a + 1)];
        energies_[group] += tails[index(strip, 0)];
      }
    }
  }

  /// Keeps what is worth `price` a line. The price is relative to each group's own energy, so that
  /// lists of distant offsets alone are as accurate as full ones.
  [[nodiscard]] Depths cut(double price) const {
    Depths depths(tails_.size());
    for (std::size_t group = 0; group < tails_.size(); ++group) {
      std::vector<int>& kept = depths[group];
      kept.resize(strips_);
      int depth = 0;
      for (int strip = strips_; strip-- > 0;) {
        const auto cost = [&](int a) {
          return tails_[group][index(strip, a)] + price * energies_[group] * a;
        };
        if (strip == 0) depth = std::max(depth, std::min(least_depth, modes_));
        for (int a = depth + 1; a <= modes_; ++a) depth = cost(a) < cost(depth) ? a : depth;
        kept[strip] = depth;
      }
      std::erase(kept, 0);
    }
    return depths;
  }

  /// The relative error that `depths` add.
  [[nodiscard]] double error(const Depths& depths) const {
    double lost = 0;
    double total = 0;
    for (std::size_t group = 0; group < tails_.size(); ++group) {
      total += energies_[group];
      for (int strip = 0; strip < strips_; ++strip) {
        lost += tails_[group]
                      [index(strip, strip < std::ssize(depths[group]) ? depths[group][strip] : 0)];
      }
    }
    return std::sqrt(lost / total);
  }

 private:
  [[nodiscard]] int index(int strip, int depth) const { return strip * (modes_ + 1) + depth; }

  void add_squares(const double* matrix, int uses, int strip_size, std::vector<double>& to) const {
    for (int a = 0; a < modes_; ++a, matrix += modes_) {
      for (int strip = 0; strip < strips_; ++strip) {
        double sum = 0;
        const int end = std::min((strip + 1) * strip_size, modes_);
        for (int b = strip * strip_size; b < end; ++b) sum += matrix[b] * matrix[b];
        to[index(strip, a)] += uses * sum;
      }
    }
  }

  int modes_;
  int strips_;
  std::vector<std::vector<double>> tails_;  ///< [group][strip][depth]: the energy below that depth
  std::vector<double> energies_;            ///< [group]
};

/// The fewest entries whose error, with the truncation's and `rounding`, is within the budget.
Depths cheapest_depths(const CompressedRequest& request, int strip_size, double rounding) {
  const OperatorSet& set = *request.set;
  const Losses losses(set, request.folded, strip_size);
  const double spent = std::hypot(set.truncation[set.modes], rounding);
  double allowed = 0x1p-128;
  double refused = 1;
  while (refused > 1.02 * allowed) {
    const double price = std::sqrt(allowed * refused);
    const bool fits = std::hypot(spent, losses.error(losses.cut(price))) <= set.error_budget;
    (fits ? allowed : refused) = price;
  }
  return losses.cut(allowed);
}

/// The modes that `depths` reach, on either side.
int extent(const OperatorSet& set, const Depths& depths, int strip_size) {
  int modes = set.rank;
  for (const std::vector<int>& group : depths) {
    modes = std::max({modes, group[0], static_cast<int>(group.size()) * strip_size});
  }
  return std::min(modes, set.modes);
}

Depths square(bool folded, int modes, int strip_size) {
  return {folded ? 8U : offset_count, std::vector<int>(ceil_div(modes, strip_size), modes)};
}

/// The modes that a double plan must keep in double, or `set.modes` if float would not pay.
int choose_lead(const OperatorSet& set) {
  for (int lead = 0; 2 * lead * lead < set.rank * set.rank; lead += line_size<double>) {
    // What lies outside the leading block is what truncating to that block would lose.
    const double rounding = float_error * set.truncation[lead];
    if (rounding <= rounding_share * set.error_budget &&
        std::hypot(set.truncation[set.modes], rounding) <= set.error_budget) {
      return lead;
    }
  }
  return set.modes;
}

}  // namespace

template <class Real>
Pruning prune(const CompressedRequest& request) {
  const OperatorSet& set = *request.set;
  if (!request.reduced_precision) {
    return {set.rank, set.rank, square(request.folded, set.rank, line_size<Real>), {}};
  }
  constexpr bool in_float = std::is_same_v<Real, float>;
  const int lead = in_float ? set.modes : choose_lead(set);
  if (lead == set.modes) {
    Depths depths = cheapest_depths(request, line_size<Real>, in_float ? float_error : 0);
    const int rank = extent(set, depths, line_size<Real>);
    return {rank, rank, std::move(depths), {}};
  }
  Depths depths = cheapest_depths(request, line_size<float>, float_error * set.truncation[lead]);
  const int rank = extent(set, depths, line_size<float>);
  return {rank, lead, square(request.folded, lead, line_size<Real>), std::move(depths)};
}

template Pruning prune<float>(const CompressedRequest&);
template Pruning prune<double>(const CompressedRequest&);

}  // namespace farfold::detail::cpu
