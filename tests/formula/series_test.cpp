// Formulas that cancel near r = 0, against series that are written out here.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <numbers>

#include "farfold/formula.hpp"
#include "formula/cancelling.hpp"
#include "formula/jobs.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"
#include "support/devices.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

using Long = long double;
using F = const Formula&;
using Matrix = std::array<Point, 3>;

constexpr Matrix identity = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
constexpr Matrix skew = {{{1.5, 0.25, 0}, {-0.5, 0.75, 0.25}, {0, 0.5, 1}}};
/// A job for each number of derivatives.
constexpr DirectShape shapes[] = {{0}, {1}, {2}, {2, true}};

Long sign(int n) { return n % 2 == 0 ? 1 : -1; }
Long factorial(int n) { return std::tgamma(Long{1} + n); }

/// The sum of `coefficient(p) r^p`, which long doubles can add up to r = `end`.
struct Radial {
  const char* name;
  std::function<Formula(F)> formula;
  std::function<Long(int)> coefficient;
  double end = 4;
};

const Radial smeared = {"erf(r) / r", [](F r) { return erf(r) / r; },
                        [](int p) {
                          return p % 2 != 0 ? 0
                                            : 2 * std::numbers::inv_sqrtpi_v<Long> * sign(p / 2) /
                                                  factorial(p / 2) / (p + 1);
                        },
                        2.5};
const Radial saturated = {"(1 - exp(-r)) / r", [](F r) { return (1 - exp(-r)) / r; },
                          [](int p) { return sign(p) / factorial(p + 1); }};

std::vector<Radial> radials() {
  const auto even = [](auto term) { return [=](int p) { return p % 2 == 0 ? term(p / 2) : 0; }; };
  return {smeared,
          saturated,
          {"sin(r) / r", [](F r) { return sin(r) / r; },
           even([](int k) { return sign(k) / factorial(2 * k + 1); })},
          {"(1 - cos(r)) / r^2", [](F r) { return (1 - cos(r)) / (r * r); },
           even([](int k) { return sign(k) / factorial(2 * k + 2); })},
          {"exp(-r)", [](F r) { return exp(-r); }, [](int p) { return sign(p) / factorial(p); }},
          {"(1 + r) exp(-r)", [](F r) { return (1 + r) * exp(-r); },
           [](int p) { return sign(p) * (1 - p) / factorial(p); }},
          {"(3 + 3 r + r^2) exp(-r)", [](F r) { return (3 + 3 * r + r * r) * exp(-r); },
           [](int p) { return sign(p) * (p - 1) * (p - 3) / factorial(p); }},
          {"1 - exp(-r^2)", [](F r) { return 1 - exp(-r * r); },
           even([](int k) { return k == 0 ? 0 : -sign(k) / factorial(k); }), 2},
          {"atan(r) / r", [](F r) { return atan(r) / r; },
           even([](int k) { return sign(k) / (2 * k + 1); }), 0.8},
          {"log1p(r) / r", [](F r) { return log1p(r) / r; },
           [](int p) { return sign(p) / (p + 1); }, 0.8},
          {"(sqrt(1 + r^2) - 1) / r^2", [](F r) { return (sqrt(1 + r * r) - 1) / (r * r); },
           even([](int k) {
             return sign(k) * factorial(2 * k) / factorial(k) / factorial(k + 1) /
                    std::exp2(Long{2} * k + 1);
           }),
           0.8},
          {"tanh(log(1 + r)) / r", [](F r) { return tanh(log(1 + r)) / r; },
           [](int p) { return std::pow(std::complex<Long>(-0.5, 0.5), p).real(); }, 1},
          {"Wendland's", [](F r) { return pow(max(0, 1 - r), 4) * (4 * r + 1); },
           [](int p) { return std::array<Long, 7>{1, 0, -10, 20, -15, 4}[std::min(p, 6)]; }, 0.9}};
}

/// A derivative, and the sum of the sizes of its parts, which has no zeros.
struct Exact {
  Long value = 0, size = 0;
};

/// f(|y|) for y = scale matrix r, times the first coordinate of y if `is_odd`.
class Reference {
 public:
  Reference(const Radial& f, const Matrix& matrix, double scale, bool is_odd = false)
      : matrix_(matrix), scale_(scale), is_odd_(is_odd) {
    for (int p = 0; p < 300; ++p) coefficients_.push_back(f.coefficient(p));
  }

  void move_to(const Point& r) {
    for (int i = 0; i < 3; ++i) {
      y_[i] = scale_ * (Long{matrix_[i][0]} * r[0] + Long{matrix_[i][1]} * r[1] +
                        Long{matrix_[i][2]} * r[2]);
    }
    const Long length = std::hypot(y_[0], y_[1], y_[2]);
    std::ranges::fill(slopes_, 0);
    Long power = 1;
    for (int p = 0; p < 300 && power > 1e-2500L; ++p) {
      Long term = coefficients_[p] * power;
      power *= length;
      for (int k = 0; k < 4; term *= (p - 2 * k++) / (length * length)) slopes_[k] += term;
    }
  }

  [[nodiscard]] Exact along(std::vector<int> axes) const {
    Exact sum = radial(axes, 0);
    if (!is_odd_) return sum;
    sum = {sum.value * y_[0], sum.size * std::abs(y_[0])};
    for (std::size_t i = 0; i < axes.size(); ++i) {
      add(sum, column(axes[0], 0), radial({axes.begin() + 1, axes.end()}, 0));
      std::ranges::rotate(axes, axes.begin() + 1);
    }
    return sum;
  }

 private:
  static void add(Exact& sum, Long factor, const Exact& term) {
    sum.value += factor * term.value;
    sum.size += std::abs(factor) * term.size;
  }

  [[nodiscard]] Long column(int axis, int i) const { return scale_ * matrix_[i][axis]; }

  /// Of (d / (r dr))^k f.
  [[nodiscard]] Exact radial(std::vector<int> axes, int k) const {
    if (axes.empty()) return {slopes_[k], std::abs(slopes_[k])};
    const int last = axes.back();
    axes.pop_back();
    Exact sum;
    for (int i = 0; i < 3; ++i) {
      add(sum, column(last, i) * y_[i], radial(axes, k + 1));
      for (std::size_t j = 0; j < axes.size(); ++j) {
        add(sum, column(last, i) * column(axes[0], i),
            radial({axes.begin() + 1, axes.end()}, k + 1));
        std::ranges::rotate(axes, axes.begin() + 1);
      }
    }
    return sum;
  }

  std::vector<Long> coefficients_;
  Matrix matrix_;
  Long scale_;
  bool is_odd_;
  Long y_[3] = {}, slopes_[4] = {};
};

/// From the least number of the type up to `end`, and closely spaced where formulas take over.
std::vector<Point> ever_closer(double end, Precision precision) {
  const bool is_double = precision == Precision::full;
  const double least = is_double ? 0x1p-1074 : 0x1p-149;
  const std::vector<Point> directions = scattered(detail::max_group_targets, -0.4, 3);
  std::vector<Point> points = {{least, least, 0}};
  double r = end;
  for (int i = 0; r > 1000 * least; ++i) {
    Point point = directions.at(points.size());
    const double length = std::hypot(point[0], point[1], point[2]);
    for (double& x : point) x = is_double ? x / length * r : static_cast<float>(x / length * r);
    points.push_back(point);
    r *= i < 50 ? 0.85 : i < 60 || !is_double ? 0.05 : 1e-6;
  }
  return points;
}

/// The worst error of one source's highest derivatives, relative to their size at each target.
/// Results that leave the range of the type do not count.
double worst_error(const Kernel& kernel, Reference& reference, double end, int order,
                   const Device& device, Precision precision) {
  static const std::vector<int> axes_of[] = {{},     {0},    {1},    {2},    {0, 0},
                                             {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};
  const Long range = precision == Precision::full ? 1e306 : 1e36;
  const Long floor = precision == Precision::full ? 0x1p-1022 : 0x1p-126;
  const DirectShape shape = shapes[order];
  const Job job{kernel,
                shape,
                {Point{}},
                ever_closer(end, precision),
                shape.dipoles ? Values{0, 0, -1, 0} : Values{1}};
  const Values found = job.run(device, precision);
  double worst = 0;
  for (std::size_t t = 0; t < job.targets.size(); ++t) {
    reference.move_to(job.targets[t]);
    Long error = 0;
    Long size = 0;
    Long steepness = 0;
    for (int o = order < 2 ? order : 4; o < shape.outputs(); ++o) {
      std::vector<int> axes = axes_of[o];
      if (shape.dipoles) axes.push_back(1);
      const Exact exact = reference.along(axes);
      error += std::abs(found[t * shape.outputs() + o] - exact.value);
      size += exact.size;
      // Next to a zero, rounding the point alone changes the result by this much.
      if (order == 0) steepness += reference.along({0}).size * std::abs(job.targets[t][0]);
    }
    if (size > range) continue;
    const auto relative =
        static_cast<double>(std::max(error - 100 * floor, Long{0}) / (size + steepness + floor));
    worst = std::isnan(error) ? INFINITY : std::max(worst, relative);
  }
  return worst;
}

class NearZero : public DeviceTest {
 protected:
  static void expect_digits(const Kernel& kernel, Reference reference, double end) {
    for (const Precision precision : {Precision::full, Precision::single}) {
      for (int order = 0; order < 4; ++order) {
        EXPECT_LT(worst_error(kernel, reference, end, order, device(), precision),
                  precision == Precision::full ? 1e-12 : 1e-5)
            << describe(kernel, shapes[order]) << ", up to " << end;
      }
    }
  }
};

Kernel traced(const Radial& f, double scale = 1) {
  return trace_radial_kernel([&](F r) { return f.formula(scale * r); }, {.name = f.name});
}

TEST_P(NearZero, RadialFormulasKeepTheirDigits) {
  for (const Radial& f : radials()) expect_digits(traced(f), {f, identity, 1}, f.end);
}

TEST_P(NearZero, UnitsDoNotMatter) {
  for (const Radial& f : {smeared, saturated}) {
    for (const double a : {1e-9, 1e9}) expect_digits(traced(f, a), {f, identity, a}, f.end / a);
  }
}

TEST_P(NearZero, AnisotropicKernelsKeepTheirDigits) {
  for (const Radial& f : {smeared, saturated}) {
    expect_digits(traced(f).with_anisotropy(skew), {f, skew, 1}, f.end / 1.7);
    const auto stretched = [&](F x, F y, F z) {
      const Formula u = 1.5 * x + 0.25 * y;
      const Formula v = -0.5 * x + 0.75 * y + 0.25 * z;
      return u * f.formula(sqrt(u * u + v * v + pow(0.5 * y + z, 2)));
    };
    expect_digits(trace_kernel(stretched), {f, skew, 1, true}, f.end / 1.7);
  }
}

TEST_P(NearZero, TermsCancelAcrossOtherFactors) {
  const auto apart = [](F x, F y, F z) {
    const Formula r = sqrt(x * x + y * y + z * z);
    return x / r - x * exp(-r) / r;
  };
  expect_digits(trace_kernel(apart), {saturated, identity, 1, true}, saturated.end);
}

TEST_P(NearZero, FunctorsKeepTheirDigits) {
  expect_digits(smeared_functor(), {smeared, identity, 1}, smeared.end);
}

TEST_P(NearZero, PairsInsideAndOutsideTheSeriesAddUp) {
  Job job{traced(saturated, 2), {1, false, 2, true}, scattered(700, 0, 1), scattered(9, 0, 1)};
  job.breaks = {30};
  job.targets.push_back({-1, -0.125, 0});
  const Values charges = job.inputs();
  Reference reference(saturated, identity, 2);
  Values exact(job.targets.size() * 8);
  for (std::size_t i = 0; i < job.targets.size() * job.sources.size(); ++i) {
    const std::size_t t = i / job.sources.size();
    const std::size_t s = i % job.sources.size();
    const auto [x, y, z] = job.targets[t];
    reference.move_to({x - job.sources[s][0], y - job.sources[s][1], z - job.sources[s][2]});
    for (int o = 0; o < 8; ++o) {
      const Exact term = reference.along(o % 4 == 0 ? std::vector<int>{} : std::vector{o % 4 - 1});
      // The first sources are the targets, where the gradient has no limit.
      const Long value = s == t && t < 9 ? (o % 4 == 0 ? 1 : 0) : term.value;
      exact[8 * t + o] += static_cast<double>(value * charges[2 * s + o / 4]);
    }
  }
  for (const Precision precision : precisions) {
    EXPECT_LT(relative_error(job.run(device(), precision), exact),
              precision == Precision::full ? 1e-13 : 1e-6);
  }
}

FARFOLD_ON_EACH_DEVICE(NearZero);

TEST(Series, ServeTheValuesOnTheHost) {
  std::vector<std::pair<Kernel, Radial>> cases = {{smeared_functor(), smeared}};
  for (const Radial& f : radials()) cases.emplace_back(traced(f), f);
  for (const auto& [kernel, f] : cases) {
    Reference reference(f, identity, 1);
    Values r[3];
    for (const Point& point : ever_closer(f.end / 2, Precision::full)) {
      for (int axis = 0; axis < 3; ++axis) r[axis].push_back(point[axis]);
    }
    Values block(r[0].size());
    detail::KernelAccess::evaluate(kernel, r[0].data(), r[1].data(), r[2].data(), block.size(),
                                   block.data());
    for (std::size_t i = 0; i < block.size(); ++i) {
      reference.move_to({r[0][i], r[1][i], r[2][i]});
      const auto exact = static_cast<double>(reference.along({}).value);
      const double bound = 1e-13 * std::abs(exact) + std::numeric_limits<double>::min();
      EXPECT_NEAR(block[i], exact, bound) << f.name << " at x = " << r[0][i];
      EXPECT_NEAR(kernel(r[0][i], r[1][i], r[2][i]), exact, bound) << f.name;
    }
  }
}

TEST(Series, ExpandEachFunctionAwayFromZero) {
  const auto expect_quotient = [](const auto& f) {
    const Kernel kernel =
        trace_radial_kernel([&](F r) { return (f(0.75 + r) - f(Formula(0.75))) / r; });
    const auto& core = detail::KernelAccess::shape(kernel).formula->core(3, Precision::full);
    // A wrong term would shrink the series' radius until they agree with the formula.
    EXPECT_GT(core ? core->radius : 0, 0.1);
    const auto exact = static_cast<double>((f(0.75L + 0x1p-10L) - f(0.75L)) * 0x1p10L);
    EXPECT_NEAR(kernel(0x1p-10, 0, 0), exact, 2e-15);
  };
  using std::atan, std::cos, std::erf, std::erfc, std::expm1, std::log, std::pow, std::sin,
      std::tanh;
  expect_quotient([](const auto& x) { return atan(x); });
  expect_quotient([](const auto& x) { return tanh(x); });
  expect_quotient([](const auto& x) { return erf(x) - erfc(x); });
  expect_quotient([](const auto& x) { return sin(x) + cos(x) / 2; });
  expect_quotient([](const auto& x) { return expm1(x) - log(x); });
  expect_quotient([](const auto& x) { return pow(x, -0.3); });
}

TEST(Series, EndBeforeAFeatureThatTheyCannotSee) {
  const auto bump = [](F r) { return exp(-1e4 * pow(r - 0.3, 2)); };
  const auto tent = [](F r) { return max(0, 1 - 1e3 * abs(r - 0.3)); };
  for (const auto& feature : {std::function<Formula(F)>(bump), {tent}}) {
    const Kernel kernel =
        trace_radial_kernel([&](F r) { return (1 - cos(r)) / (r * r) + feature(r); });
    const Job job{kernel, shapes[3], {Point{}}, {{0.3, 0, 0}}, {1, 0, 0, 0}};
    for (const Precision precision : precisions) {
      EXPECT_NEAR(job.run(Device::cpu(), precision)[0], (1 - std::cos(0.3)) / 0.09 + 1, 1e-4);
    }
  }
}

TEST(Series, AreLeftOutWhereNothingCancels) {
  const auto has_series = [](const Kernel& kernel) {
    const detail::Symbolic& formula = *detail::KernelAccess::shape(kernel).formula;
    return formula.core(3, Precision::full) || formula.core(3, Precision::single);
  };
  const std::function<Formula(F)> formulas[] = {
      [](F r) { return exp(-r) / r; },
      [](F r) { return erfc(r) / r; },
      [](F r) { return log(r); },
      [](F r) { return r * r * log(r); },
      [](F r) { return exp(-r * r); },
      [](F r) { return 1 - 3 * r * r + pow(r, 6); },
      [](F r) { return 1 / (1 + 1e6 * r * r); },
      [](F r) { return (r * r + 0.02) * pow(r * r + 0.01, -1.5); }};
  for (const auto& formula : formulas) {
    EXPECT_FALSE(has_series(trace_radial_kernel(formula))) << &formula - formulas;
  }
  EXPECT_FALSE(has_series(Kernel::matern(1.5, 1).with_anisotropy(skew)));
}

}  // namespace
}  // namespace farfold::test
