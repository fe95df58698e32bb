// Parameters give the results of constants, from code that does not depend on their values.

#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <random>
#include <set>

#include "farfold/formula.hpp"
#include "formula/jobs.hpp"
#include "formula/source.hpp"
#include "formula/symbolic.hpp"
#include "physics/code.hpp"
#include "physics/evaluate.hpp"
#include "support/errors.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

using F = const Formula&;
using Family = std::function<Formula(F r, F a, F b)>;

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      [](F r, F a, F b) { return a * exp(-b * r) / r; },
      [](F r, F a, F b) { return a * exp(-r * r / (2 * b * b)); },
      [](F r, F a, F b) { return a / r + b / (r * r) + (a - b) * r; },
      [](F r, F a, F b) { return pow(1 + r * r / (2 * a * b * b), -a); },
      [](F r, F a, F b) { return b * pow(r, -a); },
      [](F r, F a, F b) { return exp((std::complex(0.0, 1.0) * a - b) * r) / r; },
      [](F r, F a, F b) { return a * (1 + r / b) * exp(-r / b); },
      [](F r, F a, F b) { return a * erf(b * r) / r; },
      [](F r, F a, F b) { return (exp(-a * r) - exp(-(a + b) * r)) / r; },
      [](F r, F a, F b) { return exp(-a * r) * cos(b * r); }};
  return all;
}

Kernel member(const Family& family, double a, double b) {
  return trace_radial_kernel(
      [&](F r) { return family(r, Formula::parameter(a), Formula::parameter(b)); });
}

std::string cuda_text(const Kernel& kernel, const DirectShape& shape, Precision precision) {
  const detail::Symbolic& formula = *detail::KernelAccess::shape(kernel).formula;
  return cuda_source(formula.program(shape, precision), formula.limits(shape), precision, 1).text;
}

// With those that would simplify a formula if they were constants.
constexpr std::pair<double, double> values[] = {{0.37, 1.9}, {1, 1},    {2, 2},   {1, 2},
                                                {0.5, 1},    {3, 0.25}, {7, 0.1}, {0.1, 30}};

TEST(Parameters, LeaveTheCodeAsItIs) {
  for (const Family& family : families()) {
    for (const DirectShape& shape : {DirectShape{}, {1}, {2, true}}) {
      for (const Precision precision : {Precision::full, Precision::single}) {
        std::set<std::string> texts;
        for (const auto& [a, b] : values) {
          texts.insert(cuda_text(member(family, a, b), shape, precision));
        }
        EXPECT_EQ(texts.size(), 1) << "family " << &family - families().data() << ", derivatives "
                                   << shape.derivatives << ", " << static_cast<int>(precision);
      }
    }
  }
  const Family& screened = families()[0];
  EXPECT_EQ(cuda_text(member(screened, -1, 0), {1}, Precision::full),
            cuda_text(member(screened, 2, 3), {1}, Precision::full));
}

TEST(Parameters, GiveWhatConstantsGive) {
  for (const Family& family : families()) {
    for (const auto& [a, b] : values) {
      Job job{member(family, a, b), {2, true}, scattered(9, 0, 1), scattered(3, 0, 1)};
      const Values found = job.run(Device::cpu());
      job.kernel = trace_radial_kernel([&](F r) { return family(r, a, b); });
      EXPECT_LT(relative_error(found, job.run(Device::cpu())), 1e-12)
          << "family " << &family - families().data() << " at " << a << ", " << b;
    }
  }
}

TEST(Parameters, GiveWhatConstantsGiveInRandomExpressions) {
  constexpr double choices[] = {0, 1, -1, 2, -2.5, 0.3};
  for (unsigned seed = 0; seed < 300; ++seed) {
    const auto kernel = [seed, &choices](const auto& number) {
      return trace_kernel([&](F x, F y, F z) {
        std::mt19937 random(seed);
        const Formula r = sqrt(x * x + y * y + z * z);
        const Formula p = number(choices[random() % 6]);
        const Formula q = number(choices[random() % 6]);
        const Formula whole = number(choices[random() % 4]);
        std::vector<Formula> parts = {x, y * q, r, p, p * r, q};
        for (int step = 0; step < 8; ++step) {
          const Formula a = parts[parts.size() - 1 - random() % 4];
          const Formula b = parts[random() % parts.size()];
          const Formula positive = r * (1 + b * b);
          const Formula next[] = {a + b,   a - p * b,        a * b, a / positive,     -a * q,
                                  atan(a), pow(positive, p), a * a, pow(x - 3, whole)};
          parts.push_back(next[random() % std::size(next)]);
        }
        return FormulaMatrix{{parts.back() + 3 * r, parts[parts.size() - 2]}};
      });
    };
    Job job{kernel([](double v) { return Formula::parameter(v); }),
            {1},
            scattered(3, 0, seed),
            scattered(4, 0.25, seed + 1)};
    const Values found = job.run(Device::cpu());
    job.kernel = kernel([](double v) { return Formula(v); });
    // The expressions may magnify rounding a thousandfold.
    EXPECT_LT(relative_error(found, job.run(Device::cpu())), 1e-11) << "seed " << seed;
  }
}

TEST(Parameters, MayHaveSquaresBeyondTheRangeOfAFloat) {
  constexpr double unit = 0x1p64;
  const Kernel kernel = trace_kernel([](F x, F, F) {
    const Formula scaled = x / Formula::parameter(unit);
    return exp(-scaled * scaled);
  });
  const Job job{kernel, {}, {Point{}}, {{unit / 2, 0, 0}}, {1}};
  EXPECT_NEAR(job.run(Device::cpu(), Precision::single)[0], std::exp(-0.25), 1e-6);
}

TEST(Parameters, MustBeFinite) {
  EXPECT_THAT([] { Formula::parameter(INFINITY); },
              fails_with(ErrorCode::invalid_argument, "parameter is inf"));
}

TEST(Parameters, OfTheCommonestKernelsFindTheLibrarysOwnCode) {
  for (const double value : {1.0, 0.5, 37.0}) {
    for (const Kernel& kernel : {Kernel::yukawa(value), Kernel::gaussian(value),
                                 Kernel::plummer(value), Kernel::helmholtz({value, value})}) {
      const auto& program =
          detail::KernelAccess::shape(kernel).formula->program({}, Precision::full);
      detail::Direct code;
      detail::find_cpu_code(pair_source(program), program.constants, code);
      EXPECT_TRUE(code.on_cpu) << kernel.traits().name << " at " << value;
    }
  }
}

}  // namespace
}  // namespace farfold::test
