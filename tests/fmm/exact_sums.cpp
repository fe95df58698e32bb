#include "fmm/exact_sums.hpp"

#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "../../bench/fmm/ewald.hpp"
#include "farfold/direct_sum.hpp"

namespace farfold::test {
namespace {

using Indices = std::vector<std::size_t>;

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
double norm(const Point& a) { return std::sqrt(dot(a, a)); }
Point plus(const Point& a, double factor, const Point& b) {
  return {a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]};
}

Indices all_of(std::size_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

Fields library_sums(const Kernel& kernel, const Problem& problem, const Values& charges,
                    const Values& dipoles, DirectSumOptions options = {}) {
  Arrays<double> arrays(Device::cpu(), charges, dipoles,
                        blank_fields(kernel, problem, charges, dipoles));
  options.exclude_self = problem.exclude_self;
  if (problem.targets) {
    direct_sum(Device::cpu(), kernel, problem.sources, *problem.targets, arrays.inputs(),
               arrays.outputs(), options);
  } else {
    direct_sum(Device::cpu(), kernel, problem.sources, arrays.inputs(), arrays.outputs(), options);
  }
  return arrays.fields();
}

/// Where a radial kernel has faded to 1e-12 of its value at `start`.
double range_of(const Kernel& kernel, double start) {
  Points places{{start, 0, 0}};
  while (places.size() < 100) places.push_back({1.05 * places.back()[0], 0, 0});
  const std::size_t parts = kernel.is_complex() ? 2 : 1;
  const Values values = library_sums(kernel, {{Point{}}, places}, ones(parts), {}).potential;
  const auto size = [&](auto i) {
    return std::hypot(values[parts * i], values[parts * i + parts - 1]);
  };
  std::size_t last = places.size() - 1;
  while (size(last - 1) < 1e-12 * size(0)) --last;
  return places[last][0];
}

/// Of shortened vectors. Infinite in open space.
double shortest_of(const std::array<Point, 3>& rows) {
  double shortest = INFINITY;
  for (const Point& row : rows) shortest = row == Point{} ? shortest : norm(row);
  return shortest;
}

/// An open sum over all the images that are within the kernel's range of the targets.
Fields sums_of_images(const Kernel& kernel, const Period& period, const Problem& problem,
                      const Values& charges, const Values& dipoles) {
  const auto rows = ewald::detail::shortened(period.vectors()).rows;
  const Eigen::Matrix3d duals = Eigen::Map<const Eigen::Matrix3d>(rows[0].data())
                                    .completeOrthogonalDecomposition()
                                    .pseudoInverse();
  const auto fraction = [&](const Point& x, int a) {
    return duals.row(a).dot(Eigen::Vector3d(x.data()));
  };
  const double range = range_of(kernel, shortest_of(rows) / 2);
  Point low{};
  Point high{};
  for (int a = 0; a < 3; ++a) {
    const auto [least, most] = std::ranges::minmax(problem.receivers(), {},
                                                   [&](const Point& x) { return fraction(x, a); });
    low[a] = fraction(least, a) - range * duals.row(a).norm();
    high[a] = fraction(most, a) + range * duals.row(a).norm();
  }

  Problem open = problem;
  open.targets = problem.receivers();
  open.sources.clear();
  std::array<Values, 2> inputs;
  for (std::size_t j = 0; j < problem.sources.size(); ++j) {
    Point first{};
    std::array<int, 3> more{};
    for (int a = 0; a < 3; ++a) {
      if (rows[a] == Point{}) continue;
      first[a] = std::ceil(low[a] - fraction(problem.sources[j], a));
      more[a] = static_cast<int>(std::floor(high[a] - fraction(problem.sources[j], a)) - first[a]);
    }
    for (const Point& counts : moved(lattice(more[0], more[1], more[2]), 1, first)) {
      Point& image = open.sources.emplace_back(problem.sources[j]);
      for (int a = 0; a < 3; ++a) image = plus(image, counts[a], rows[a]);
      for (int kind = 0; kind < 2; ++kind) {
        const Values& given = kind == 0 ? charges : dipoles;
        const std::size_t width = given.size() / problem.sources.size();
        std::copy_n(given.data() + j * width, width, std::back_inserter(inputs[kind]));
      }
    }
  }
  return library_sums(kernel, open, inputs[0], inputs[1]);
}

bool decays(const Kernel& kernel) { return !kernel.traits().homogeneity; }

/// The library's own periodic sums serve boxes that are given as lengths, whose points may be whole
/// periods apart to rounding, and the dipoles and Hessians of kernels that do not decay.
bool needs_library(const ExactSums& sums) {
  return sums.options.period.is_lengths() ||
         (!decays(sums.kernel) && (sums.problem.hessian || !sums.dipoles.empty()));
}

/// Without the rules, for other points or another cell than those of `sums`.
Fields plain_sums(const ExactSums& sums, const Period& period, const Problem& problem) {
  if (period == Period() || needs_library(sums)) {
    return library_sums(sums.kernel, problem, sums.charges, sums.dipoles,
                        {.period = period, .neutralise = sums.options.neutralise});
  }
  if (decays(sums.kernel))
    return sums_of_images(sums.kernel, period, problem, sums.charges, sums.dipoles);
  const auto sum = sums.kernel.source_components() == 1 ? ewald::laplace : ewald::stokeslet;
  const auto [potential, gradient] =
      sum({period.vectors(), problem.sources, sums.charges, problem.receivers()});
  return {potential, problem.gradient ? gradient : Values()};
}

/// Some of the sources, as one target sees them.
struct Pairs {
  std::size_t target;
  Indices sources;
  Points apart;
  /// Else they are other images, which may be softened but are never excluded.
  bool nearest = true;
};

Pairs pairs_of(const ExactSums& sums, std::size_t target, Indices sources) {
  Pairs pairs{target, std::move(sources), {}};
  for (const std::size_t j : pairs.sources) {
    pairs.apart.push_back(nearest_image(sums.problem.receivers()[target], sums.problem.sources[j],
                                        sums.options.period));
  }
  return pairs;
}

/// The terms come from the fields of unit inputs at the origin.
Fields plain_terms(const ExactSums& sums, const Pairs& pairs) {
  const auto& [kernel, options, problem, rules, charges, dipoles] = sums;
  const std::size_t components =
      std::max(charges.size(), dipoles.size() / 3) / problem.sources.size();
  const std::size_t values = dipoles.empty() ? 1 : 4;
  Values unit_charges(components * values * components);
  Values unit_dipoles(dipoles.empty() ? 0 : 3 * unit_charges.size());
  for (std::size_t input = 0; input < components * values; ++input) {
    const std::size_t place = input * components + input / values;
    (input % values == 0 ? unit_charges[place] : unit_dipoles[3 * place + input % values - 1]) = 1;
  }
  const Fields units =
      library_sums(kernel, {{Point{}}, pairs.apart, problem.gradient, false, problem.hessian},
                   unit_charges, unit_dipoles);
  Fields terms;
  for (const auto member : field_members) {
    Values& term = terms.*member;
    term.resize((units.*member).size() / (components * values));
    for (std::size_t i = 0; i < term.size(); ++i) {
      const std::size_t source = pairs.sources[i / (term.size() / pairs.sources.size())];
      for (std::size_t input = 0; input < components * values; ++input) {
        const std::size_t place = source * components + input / values;
        const double charge = charges.empty() ? 0 : charges[place];
        term[i] += (units.*member)[input * term.size() + i] *
                   (input % values == 0 ? charge : dipoles[3 * place + input % values - 1]);
      }
    }
  }
  return terms;
}

/// The softened 1 / r, and what (1 / r) d/dr makes of it once, twice and three times.
std::array<double, 4> spline(double r, double h) {
  // Of the powers of r / h, from -1 on.
  constexpr std::array<double, 7> inner = {0, 14.0 / 5, 0, -16.0 / 3, 0, 48.0 / 5, -32.0 / 5};
  constexpr std::array<double, 7> outer = {-1.0 / 15, 16.0 / 5,  0,        -32.0 / 3,
                                           16,        -48.0 / 5, 32.0 / 15};
  std::array<double, 4> values{};
  for (int power = -1; power <= 5; ++power) {
    double factor = (r < h / 2 ? inner : outer)[power + 1] / h;
    for (int k = 0; k < 4 && (r > 0 || power >= 2 * k); factor *= (power - 2 * k++) / (h * h)) {
      if (factor != 0) values[k] += factor * std::pow(r / h, power - 2 * k);
    }
  }
  return values;
}

/// Replaces the term at `place` with that of a softened charge and dipole.
void soften(const Point& r, double h, double charge, const Point& dipole, std::size_t place,
            Fields& terms) {
  constexpr std::array<std::array<int, 2>, 6> entries = {
      {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}}};
  const std::array<double, 4> f = spline(norm(r), h);
  const auto both = [&](int k) { return charge * f[k] - dot(dipole, r) * f[k + 1]; };
  terms.potential[place] = both(0);
  for (int a = 0; a < 3 && !terms.gradient.empty(); ++a)
    terms.gradient[3 * place + a] = both(1) * r[a] - f[1] * dipole[a];
  for (int i = 0; i < 6 && !terms.hessian.empty(); ++i) {
    const auto [a, b] = entries[i];
    terms.hessian[6 * place + i] = (a == b ? both(1) : 0) + both(2) * r[a] * r[b] -
                                   f[2] * (dipole[a] * r[b] + dipole[b] * r[a]);
  }
}

double radius_of(const ExactSums& sums, std::size_t target, std::size_t source) {
  const auto of = [](const Values& radii, std::size_t i) { return radii.empty() ? 0 : radii[i]; };
  return std::max(of(sums.rules.target_radii, target), of(sums.rules.source_radii, source));
}

double scale_of(const ExactSums& sums, std::size_t target, std::size_t source) {
  const auto row = sums.rules.scales.find(target);
  return row != sums.rules.scales.end() && row->second.contains(source) ? row->second.at(source)
                                                                        : 1;
}

Fields with_rules(const ExactSums& sums, const Pairs& pairs, Fields terms) {
  for (std::size_t place = 0; place < pairs.sources.size(); ++place) {
    const std::size_t j = pairs.sources[place];
    const bool is_self = pairs.nearest && !sums.problem.targets && j == pairs.target;
    if (const double h = radius_of(sums, pairs.target, j);
        !is_self && norm(pairs.apart[place]) < h) {
      Point dipole{};
      if (!sums.dipoles.empty()) std::copy_n(&sums.dipoles[3 * j], 3, dipole.begin());
      soften(pairs.apart[place], h, sums.charges.empty() ? 0 : sums.charges[j], dipole, place,
             terms);
    }
    if (!pairs.nearest) continue;
    const double scale = sums.problem.exclude_self && is_self ? 0 : scale_of(sums, pairs.target, j);
    for (const auto member : field_members) {
      const std::size_t width = (terms.*member).size() / pairs.sources.size();
      for (std::size_t i = 0; i < width; ++i) (terms.*member)[place * width + i] *= scale;
    }
  }
  return terms;
}

/// The pairs of a target that the rules change.
Pairs ruled_pairs(const ExactSums& sums, std::size_t target) {
  Indices sources;
  for (std::size_t j = 0; j < sums.problem.sources.size(); ++j) {
    const double h = radius_of(sums, target, j);
    const auto apart = [&] {
      return nearest_image(sums.problem.receivers()[target], sums.problem.sources[j],
                           sums.options.period);
    };
    if (scale_of(sums, target, j) != 1 || (h > 0 && norm(apart()) < h)) sources.push_back(j);
  }
  return pairs_of(sums, target, sources);
}

/// The images other than the nearest that are within a radius.
Pairs softened_images(const ExactSums& sums, std::size_t target) {
  const auto rows = ewald::detail::shortened(sums.options.period.vectors()).rows;
  const double shortest = shortest_of(rows);
  Pairs pairs{target, {}, {}, false};
  for (std::size_t j = 0; j < sums.problem.sources.size(); ++j) {
    const double h = radius_of(sums, target, j);
    if (2 * h <= shortest) continue;
    const Point nearest = pairs_of(sums, target, {j}).apart[0];
    const auto most = [&](int a) {
      return rows[a] == Point{} ? 0 : 1 + static_cast<int>(2 * h / norm(rows[a]));
    };
    for (const Point& counts : lattice(2 * most(0), 2 * most(1), 2 * most(2))) {
      Point shift{};
      for (int a = 0; a < 3; ++a) shift = plus(shift, counts[a] - most(a), rows[a]);
      if (shift == Point{} || norm(plus(nearest, 1, shift)) >= h) continue;
      pairs.sources.push_back(j);
      pairs.apart.push_back(plus(nearest, 1, shift));
    }
  }
  return pairs;
}

/// The energy of all but the nearest images, which is smooth however close the points are.
/// `shifts` are the lattice vectors of the nearest ones, [target][source].
long double energy_of_images(const ExactSums& sums, const Points& shifts, int a, int b,
                             double strain) {
  const auto strained = [&](auto vectors) {
    for (Point& x : vectors) x[b] += strain * x[a];
    return vectors;
  };
  const Points points = strained(sums.problem.sources);
  const std::size_t count = points.size();
  Points apart = strained(shifts);
  for (std::size_t k = 0; k < apart.size(); ++k)
    apart[k] = plus(apart[k], 1, plus(points[k / count], -1, points[k % count]));
  const Values nearest = library_sums(sums.kernel, {{Point{}}, apart}, ones(1), {}).potential;
  const Values whole =
      plain_sums(sums, strained(sums.options.period.vectors()), {points}).potential;
  long double energy = 0;
  for (std::size_t i = 0; i < count; ++i) {
    long double potential = whole[i];
    for (std::size_t j = 0; j < count; ++j) potential -= sums.charges[j] * nearest[i * count + j];
    energy += sums.charges[i] * potential / 2;
  }
  return energy;
}

}  // namespace

Point nearest_image(const Point& target, const Point& source, const Period& period) {
  const Point r = plus(target, -1, source);
  return period == Period() ? r : ewald::nearest(r, period.vectors());
}

ExactSums::Sums ExactSums::at(const Indices& targets) const {
  Problem judged = problem;
  if (targets.size() != problem.receivers().size()) {
    judged.targets.emplace();
    for (const std::size_t i : targets) judged.targets->push_back(problem.receivers()[i]);
  }
  Sums sums{plain_sums(*this, options.period, judged), {}};
  for (const auto member : field_members)
    (sums.rounding.*member).resize((sums.fields.*member).size());
  if (rules.scales.empty() && rules.source_radii.empty() && rules.target_radii.empty()) return sums;

  // In open space all terms are added afresh, so that nothing cancels.
  const bool afresh = options.period == Period();
  if (afresh) sums.fields = sums.rounding;
  const auto correct = [&](std::size_t pick, const Pairs& pairs) {
    if (pairs.sources.empty()) return;
    const Fields plain = plain_terms(*this, pairs);
    const Fields ruled = with_rules(*this, pairs, plain);
    for (const auto member : field_members) {
      const std::size_t width = (plain.*member).size() / pairs.sources.size();
      for (std::size_t i = 0; i < (plain.*member).size(); ++i) {
        const double removed = afresh ? 0 : (plain.*member)[i];
        (sums.fields.*member)[pick * width + i % width] += (ruled.*member)[i] - removed;
        // The library wraps the points, which rounds them.
        const double r = needs_library(*this) ? norm(pairs.apart[i / width]) : 0;
        const double growth = r > 0 ? norm(problem.sources[pairs.sources[i / width]]) / r : 0;
        (sums.rounding.*member)[pick * width + i % width] +=
            1e-15 * (1 + growth) * std::abs(removed);
      }
    }
  };
  for (std::size_t pick = 0; pick < targets.size(); ++pick) {
    correct(pick, afresh ? pairs_of(*this, targets[pick], all_of(problem.sources.size()))
                         : ruled_pairs(*this, targets[pick]));
    correct(pick, softened_images(*this, targets[pick]));
  }
  return sums;
}

Fields ExactSums::terms_at(std::size_t target) const {
  const Pairs pairs = pairs_of(*this, target, all_of(problem.sources.size()));
  return with_rules(*this, pairs, plain_terms(*this, pairs));
}

Values ExactSums::virial() const {
  const Problem sloped{problem.sources, std::nullopt, true};
  const ExactSums sums{kernel, options, sloped, rules, charges, dipoles};
  const bool periodic = options.period != Period();
  std::array<long double, 9> virial{};
  const auto add = [&](const Pairs& pairs, const Fields& terms, double factor) {
    for (std::size_t i = 0; i < 9 * pairs.apart.size(); ++i) {
      virial[i % 9] -= factor / 2 * charges[pairs.target] * pairs.apart[i / 9][i % 9 / 3] *
                       terms.gradient[i / 9 * 3 + i % 3];
    }
  };
  Points shifts;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    const Pairs pairs = pairs_of(sums, i, all_of(charges.size()));
    add(pairs, with_rules(sums, pairs, plain_terms(sums, pairs)), 1);
    for (std::size_t j = 0; j < charges.size() && periodic; ++j)
      shifts.push_back(plus(pairs.apart[j], -1, plus(problem.sources[i], -1, problem.sources[j])));
    const Pairs images = softened_images(sums, i);
    if (images.sources.empty()) continue;
    const Fields plain = plain_terms(sums, images);
    add(images, with_rules(sums, images, plain), 1);
    add(images, plain, -1);
  }
  constexpr double strain = 0x1p-17;
  for (int a = 0; a < 3 && periodic; ++a) {
    for (int b = a; b < 3; ++b) {
      const long double slope = (energy_of_images(sums, shifts, a, b, strain) -
                                 energy_of_images(sums, shifts, a, b, -strain)) /
                                (2 * strain);
      virial[3 * a + b] -= slope;
      if (a != b) virial[3 * b + a] -= slope;
    }
  }
  return {virial.begin(), virial.end()};
}

}  // namespace farfold::test
