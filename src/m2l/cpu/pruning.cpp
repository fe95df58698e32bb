#include "m2l/cpu/pruning.hpp"

#include <algorithm>
#include <cmath>

#include <type_traits>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"

namespace farfold::detail::cpu {
namespace {

/// The relative errors that the products have in each format, where sources, their sums and the
/// operators are each rounded once.
constexpr double float_error = 1e-7;
constexpr double bfloat_error = 3e-3;
/// A float plan also rounds in the change of basis and in the sums of products.
constexpr double float_plan_error = 3e-7;
/// The share of the room that each shorter format may take. The errors add in quadrature.
constexpr double rounding_share = 1.0 / 3;
/// Every operator keeps this many rows, however small, so that NaN and Inf get through it.
constexpr int least_depth = 8;
/// The time that a format takes for a row and for each strip of it, before any arithmetic. The
/// unit is the time of one line of multiplications.
constexpr double row_overhead = 12;
constexpr double strip_overhead = 6;

int group_count(bool folded) { return folded ? 7 : offset_count; }

/// [group][offset]: how often the offset occurs in the group, in the full lists of one family.
///
/// All folded terms of a set of axes share one pattern. Pruning them then equals pruning their
/// offsets, and adjacent cells still cancel.
std::vector<std::vector<int>> count_uses(bool folded) {
  std::vector uses(group_count(folded), std::vector<int>(offset_count));
  for (int octant = 0; octant < 8; ++octant) {
    for (int slot = 0; slot < slot_count; ++slot) {
      const int offset = offset_index(slot_offset(octant, slot));
      const auto apart = [](int place) { return place / 2 == 1 ? 0 : 1; };
      const int axes = 4 * apart(slot / 36) + 2 * apart(slot / 6 % 6) + apart(slot % 6);
      if (offset >= 0) ++uses[folded ? axes - 1 : offset][offset];
    }
  }
  return uses;
}

/// What each group of operators loses by each cut. An entry's square is its share of the locals'
/// mean square, as in `OperatorSet::truncation`.
class Losses {
 public:
  Losses(const OperatorSet& set, bool folded)
      : modes_(set.modes), strips_(ceil_div(set.modes, pruned_columns)) {
    const std::vector<std::vector<int>> uses = count_uses(folded);
    tails_.assign(uses.size(), std::vector<double>(index(strips_, 0)));
    energies_.resize(uses.size());
#pragma omp parallel for schedule(dynamic)
    for (std::size_t group = 0; group < uses.size(); ++group) {
      std::vector<double>& tails = tails_[group];
      std::vector<int> counts(offset_count);  // [stored matrix], whose images have its squares
      for (int offset = 0; offset < offset_count; ++offset) {
        counts[set.images[offset].matrix] += uses[group][offset];
      }
      for (std::size_t matrix = 0; matrix < offset_count; ++matrix) {
        if (counts[matrix] == 0 || is_interrupted()) continue;
        add_squares(&set.stored[matrix * modes_ * modes_], counts[matrix], tails);
      }
      for (int strip = 0; strip < strips_; ++strip) {
        for (int a = modes_; a-- > 0;) tails[index(strip, a)] += tails[index(strip, a + 1)];
        energies_[group] += tails[index(strip, 0)];
      }
    }
    check_interrupt();
  }

  /// The fewest entries that leave out no more than the relative error `limit`.
  [[nodiscard]] Depths cheapest(double limit) const {
    double allowed = 0x1p-128;
    double refused = 1;
    while (refused > 1.02 * allowed) {
      const double price = std::sqrt(allowed * refused);
      (error(cut(price)) <= limit ? allowed : refused) = price;
    }
    return cut(allowed);
  }

  /// The relative size of what `depths` leave out.
  [[nodiscard]] double error(const Depths& depths) const {
    double lost = 0;
    double total = 0;
    for (std::size_t group = 0; group < tails_.size(); ++group) {
      total += energies_[group];
      for (int strip = 0; strip < strips_; ++strip) {
        lost += tails_[group][index(strip, depth_of(depths, group, strip))];
      }
    }
    return std::sqrt(lost / total);
  }

 private:
  [[nodiscard]] int index(int strip, int depth) const { return strip * (modes_ + 1) + depth; }

  void add_squares(const double* matrix, int uses, std::vector<double>& to) const {
    for (int a = 0; a < modes_; ++a, matrix += modes_) {
      for (int strip = 0; strip < strips_; ++strip) {
        double sum = 0;
        const int end = std::min((strip + 1) * pruned_columns, modes_);
#pragma omp simd reduction(+ : sum)
        for (int b = strip * pruned_columns; b < end; ++b) sum += matrix[b] * matrix[b];
        to[index(strip, a)] += uses * sum;
      }
    }
  }

  /// Keeps what is worth `price` a row of a strip. The price is relative to each group's own
  /// energy, so that lists of distant offsets alone are as accurate as full ones.
  [[nodiscard]] Depths cut(double price) const {
    Depths depths(tails_.size(), std::vector<int>(strips_));
    for (std::size_t group = 0; group < tails_.size(); ++group) {
      const double row_price = price * energies_[group];
      int depth = 0;
      for (int strip = strips_; strip-- > 0;) {
        const double* const tail = &tails_[group][index(strip, 0)];
        if (strip == 0) depth = std::max(depth, std::min(least_depth, modes_));
        // No more rows can pay than the whole tail is worth.
        for (int a = depth + 1; a <= modes_ && row_price * (a - depth) < tail[depth]; ++a) {
          if (row_price * (a - depth) < tail[depth] - tail[a]) depth = a;
        }
        depths[group][strip] = depth;
      }
      std::erase(depths[group], 0);
    }
    return depths;
  }

  int modes_;
  int strips_;
  std::vector<std::vector<double>> tails_;  ///< [group][strip][depth]: the energy below that depth
  std::vector<double> energies_;            ///< [group]
};

/// What is left of the error `room` once `spent` is taken from it.
double remaining(double room, double spent) {
  return std::sqrt(std::max(room * room - spent * spent, 0.0));
}

/// `Pruning`'s formats from the plan's own down to float or bfloat16, as the flags say.
Pruning share_room(const Losses& losses, double room, bool has_doubles, bool has_floats,
                   bool has_bfloats) {
  Pruning pruning;
  const double share = rounding_share * room;
  if (has_doubles && has_floats) {
    if (float_error > share) pruning.doubles = losses.cheapest(share / float_error);
    room = remaining(room, float_error * losses.error(pruning.doubles));
  }
  if (has_bfloats) {
    pruning.floats = losses.cheapest(share / bfloat_error);
    room = remaining(room, bfloat_error * losses.error(pruning.floats));
  }
  (has_bfloats  ? pruning.bfloats
   : has_floats ? pruning.floats
                : pruning.doubles) = losses.cheapest(room);
  return pruning;
}

/// The time of one product of each group, if a row of a strip takes `lines`.
double cost(const Depths& depths, double lines) {
  double sum = 0;
  for (const std::vector<int>& group : depths) {
    sum += row_overhead;
    for (const int depth : group) sum += strip_overhead + lines * depth;
  }
  return sum;
}

double cost(const Pruning& pruning) {
  return cost(pruning.doubles, 2) + cost(pruning.floats, 1) + cost(pruning.bfloats, 0.5);
}

/// The modes that `depths` reach, on either side.
int extent(const Depths& depths) {
  int modes = 0;
  for (const std::vector<int>& group : depths) {
    modes = std::max({modes, group[0], static_cast<int>(group.size()) * pruned_columns});
  }
  return modes;
}

/// The largest leading block inside `depths`.
int inner_block(const Depths& depths) {
  const auto fits = [&](int modes) {
    for (std::size_t group = 0; group < depths.size(); ++group) {
      if (depth_of(depths, group, (modes - 1) / pruned_columns) < modes) return false;
    }
    return !depths.empty();
  };
  int modes = 0;
  while (fits(modes + 1)) ++modes;
  return modes;
}

}  // namespace

template <class Real>
Pruning prune(const CompressedRequest& request, bool bfloat_allowed) {
  constexpr bool in_double = std::is_same_v<Real, double>;
  constexpr auto own_format = in_double ? &Pruning::doubles : &Pruning::floats;
  const OperatorSet& set = *request.set;
  Pruning best;
  if (!request.reduced_precision) {
    best.rank = best.full_precision_rank = set.rank;
    (best.*own_format)
        .assign(group_count(request.folded),
                std::vector<int>(ceil_div(set.rank, pruned_columns), set.rank));
    return best;
  }

  const Losses losses(set, request.folded);
  const double room = remaining(
      set.error_budget, std::hypot(set.truncation[set.modes], in_double ? 0 : float_plan_error));
  best = share_room(losses, room, in_double, !in_double, false);
  bool shortened = false;
  const auto consider = [&](bool has_bfloats) {
    Pruning candidate = share_room(losses, room, in_double, true, has_bfloats);
    if (cost(candidate) >= cost(best)) return;
    best = std::move(candidate);
    shortened = true;
  };
  if (in_double) consider(false);
  if (bfloat_allowed) consider(true);

  const int reach = std::max({extent(best.doubles), extent(best.floats), extent(best.bfloats)});
  best.rank = std::clamp(reach, set.rank, set.modes);
  best.full_precision_rank = shortened ? inner_block(best.*own_format) : best.rank;
  return best;
}

template Pruning prune<float>(const CompressedRequest&, bool);
template Pruning prune<double>(const CompressedRequest&, bool);

}  // namespace farfold::detail::cpu
