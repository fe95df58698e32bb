// The series take over where the formula's rounding error exceeds theirs. Both errors are bounded
// operation by operation, along one ray.

#include "formula/core.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formula/expansion.hpp"
#include "formula/limits.hpp"

namespace farfold::detail {
namespace {

constexpr double ray[3] = {0.36, 0.48, 0.8};
constexpr double across[3] = {0.6, -0.1, 0.79};
/// Each radius that is tried is this much of the last, down to about 1/256 of the first.
constexpr double shrinking = 0.84;
constexpr int tries = 32;
/// A formula that loses less than `harmless` at this fraction of the series' radius needs none.
constexpr double deep = 0x1p-40;
constexpr double harmless = 1000;

/// A value, and a bound on its error in units of rounding.
struct Rounded {
  double value, error;
};

/// The outputs of a pair and their derivatives in one direction, for inputs near 1.
class Probe {
 public:
  /// The pair's coordinates are in units of `length`.
  Probe(PairFormula pair, double length, int derivatives, bool narrow)
      : graph_(std::move(pair.graph)), inputs_(pair.inputs), length_(length), narrow_(narrow) {
    Assignment slopes;
    Id outward = graph_.constant(0);
    for (int axis = 0; axis < 3; ++axis) {
      slopes[axis] = graph_.constant(across[axis] / length);
      outward = graph_.sum(outward, graph_.product(slopes[axis], graph_.variable(axis)));
    }
    slopes[variable::square] = graph_.times(2, outward);
    for (int k = 0; k <= derivatives; ++k) {
      if (k != 0) pair.outputs = graph_.differentiate(pair.outputs, slopes);
      roots_.insert(roots_.end(), pair.outputs.begin(), pair.outputs.end());
    }
    order_ = graph_.needed(roots_);
  }

  [[nodiscard]] std::vector<Rounded> at(double distance) const {
    constexpr double unit = 1e-9;
    const double r = distance / length_;
    std::vector<double> variables = {r * ray[0], r * ray[1], r * ray[2], r * r, 1, 1};
    for (int i = 0; i < inputs_; ++i) variables.push_back(1 + std::sin(i) / 2);
    const std::vector<double> values = graph_.evaluate(order_, variables);
    std::vector<double> errors(values.size());
    for (const Id id : order_) {
      const auto [op, a, b, value, linear, uniform, axes] = graph_[id];
      const auto change = [&](double x, double y) {
        return std::abs(apply(op, x, y) - values[id]) / unit;
      };
      errors[id] = std::abs(values[id]);
      // A GPU's sine in float has an absolute error.
      if (narrow_ && (op == Op::sin || op == Op::cos)) errors[id] += 4;
      if (a == Graph::none) continue;
      errors[id] += change(values[a] + unit * errors[a], b == Graph::none ? 0 : values[b]);
      if (b != Graph::none && op != Op::power) {
        errors[id] += change(values[a], values[b] + unit * errors[b]);
      }
    }
    std::vector<Rounded> results;
    for (const Id root : roots_) results.push_back({values[root], errors[root]});
    return results;
  }

 private:
  Graph graph_;
  int inputs_;
  double length_;
  bool narrow_;
  Ids roots_, order_;
};

}  // namespace

std::optional<Core> find_core(const PairFormula& kernel, int derivatives, bool narrow,
                              bool general) {
  if (is_singular(kernel)) return std::nullopt;
  const Mapped own = in_own_metric(kernel);
  const std::optional<Expansion> expansion = Expansion::of(own.pair);
  if (!expansion) return std::nullopt;
  const double epsilon = narrow ? 0x1p-24 : 0x1p-53;
  // Doubles have digits to spare, and a smaller core takes fewer terms and fewer pairs.
  const double allowed_loss = narrow ? 4 : 32;

  double radius = expansion->radius(epsilon);
  const Probe formula(own.pair, 1, derivatives, narrow);
  const Probe series(expansion->written(radius, derivatives, 0), radius, derivatives, narrow);
  const auto loses = [&](double r, double factor) {
    return !std::ranges::equal(formula.at(r), series.at(r),
                               [&](Rounded a, Rounded b) { return a.error <= factor * b.error; });
  };
  const auto agrees = [&](double r) {
    return std::ranges::equal(formula.at(r), series.at(r), [&](Rounded a, Rounded b) {
      return std::abs(a.value - b.value) <= 2 * epsilon * (a.error + b.error);
    });
  };
  const bool survives_underflow =
      std::ranges::all_of(formula.at(0), [](Rounded a) { return std::isfinite(a.value); });
  if (survives_underflow && !loses(deep * radius, harmless)) return std::nullopt;

  for (int i = 0; i < tries; ++i, radius *= shrinking) {
    if (loses(shrinking * radius, allowed_loss) && agrees(radius)) break;
  }
  if (!agrees(radius)) return std::nullopt;
  // Few series need more than these powers of r.
  const int degree = !general ? 0 : (narrow ? 14 : 22) + 2 * derivatives;
  return Core{radius, own.matrix, expansion->written(radius, derivatives, epsilon, degree)};
}

}  // namespace farfold::detail
