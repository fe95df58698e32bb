// Random M2L plans, against `Method::reference` on the CPU.

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <tuple>

#include "fmm/harness.hpp"
#include "load/draw.hpp"
#include "load/padded.hpp"
#include "support/cells.hpp"

namespace farfold::test {
namespace {

/// What the cases of a series share.
struct Setting {
  Device device;
  Operators operators;
  int deepest;
  bool periodic;
  /// [level]. `Operators` drops them when no plan holds them.
  std::map<int, DenseOperators<double>> dense = {};

  [[nodiscard]] double entries() const {
    return 1.0 * operators.multipole_size() * operators.local_size();
  }
};

Cells octree_cells(Draw& draw, int count) {
  const Shape shape = all_shapes[draw.between(0, all_shapes.size() - 1)];
  draw.note("tree", name_of(shape));
  const Points points = make_points(shape, 4 * count, draw.random());
  const Octree tree(points, {.leaf_size = 4});
  Cells cells;
  for (const OctreeNode& node : tree.nodes()) cells.push_back(node.cell);
  return cells;
}

/// At most `count` cells, shuffled.
Cells draw_cells(Draw& draw, int count, int deepest) {
  Cells cells;
  if (const int kind = draw.weighted({2, 2, 1}); kind == 0) {
    cells = octree_cells(draw, count);
  } else if (kind == 1) {
    const double fill = draw.note("fill", draw.scale(0.3, 1));
    const int depth = static_cast<int>(std::ceil(std::log(count) / std::log(8 * fill)));
    cells = random_tree(draw.random(), std::clamp(depth, 2, deepest), fill);
  } else {
    const int side = std::max(3, static_cast<int>(std::cbrt(count)));
    const int level = draw.between(std::min(side <= 4 ? 2 : 4, deepest), deepest);
    const std::int64_t width = std::min<std::int64_t>(side, std::int64_t{1} << level);
    std::uniform_int_distribution<std::int64_t> corner(0, (std::int64_t{1} << level) - width);
    cells = block({level, corner(draw.random), corner(draw.random), corner(draw.random)},
                  static_cast<int>(width));
    draw.note("block_level", level);
  }
  std::erase_if(cells, [&](const Cell& cell) { return cell.level > deepest; });
  std::ranges::sort(cells, {}, [](const Cell& c) { return std::tie(c.level, c.x, c.y, c.z); });
  cells.resize(std::min<std::size_t>(cells.size(), count));
  std::ranges::shuffle(cells, draw.random);
  return cells;
}

struct DrawnLists {
  Interactions lists;
  bool standard;
};

/// A few cells of level 2 tile the box, and some of their children exist.
Interactions periodic_lists(Draw& draw, const Setting& setting, InteractionOptions options) {
  const bool all_axes = setting.operators.kernel().source_components() == 3;
  const int surely = draw.between(0, 2);
  std::array<int, 3> ends{};
  for (int axis = 0; axis < 3; ++axis) {
    ends[axis] = draw.note("top", draw.between(1, 2));
    if (all_axes || axis == surely || draw.chance(0.6)) options.period[axis] = ends[axis] / 4.0;
  }
  Cells cells = joined(block({2, 0, 0, 0}, 2), block({3, 0, 0, 0}, 4));
  const double fill = draw.scale(0.3, 1);
  std::erase_if(cells, [&](const Cell& c) {
    const std::int64_t up = c.level - 2;
    return c.x >> up >= ends[0] || c.y >> up >= ends[1] || c.z >> up >= ends[2] ||
           (up == 1 && !draw.chance(fill));
  });
  return Interactions::from_cells(cells, options);
}

/// The reference's work grows with the pairs and the operators' entries, so high orders get few.
DrawnLists draw_lists(Draw& draw, const Setting& setting) {
  const InteractionOptions options{.device = draw.chance(0.5) ? setting.device : Device::cpu()};
  if (setting.periodic) return {periodic_lists(draw, setting, options), true};
  if (setting.entries() <= 4096 && setting.deepest >= 5 &&
      draw.chance(setting.entries() < 4096 ? 0.01 : 0.002)) {
    // Over a million pairs, for which the first guess is lowest.
    return {Interactions::from_cells(block({5, 3, 0, 6}, 21), options), true};
  }
  const double most_pairs = 6e7 / setting.entries();
  const double most = std::min(std::max(std::sqrt(2 * most_pairs), most_pairs / 60), 800.0);
  const int count = static_cast<int>(draw.scale(std::max(10.0, most / 16), most));
  const Cells sources = draw_cells(draw, count, setting.deepest);
  Cells targets = sources;
  const bool two_sets = draw.note("two_sets", draw.chance(0.25));
  if (two_sets) {
    targets = draw_cells(draw, count, setting.deepest);
    if (standard_pairs(sources, targets).targets.empty()) {
      targets.assign(sources.begin(), sources.begin() + (std::ssize(sources) + 1) / 2);
    }
  }
  const int form = draw.note("form", draw.weighted({2, 1, 1}));
  if (form == 0) {
    return {two_sets ? Interactions::from_cells(sources, targets, options)
                     : Interactions::from_cells(sources, options),
            true};
  }
  const bool standard = draw.note("standard", draw.chance(0.5));
  const Pairs pairs = standard
                          ? standard_pairs(sources, targets)
                          : random_pairs(sources, targets, draw.scale(0.1, 0.5), draw.random());
  const int start = draw.between(0, 1);
  const IndexBase base = start == 0 ? IndexBase::zero : IndexBase::one;
  const auto given = [&]<class Index>(Index) {
    const auto indices = [&](const std::vector<std::int64_t>& from_zero) {
      return rebased<Index>(from_zero, start);
    };
    if (form == 1) {
      const auto table = indices(slot_table(pairs, targets.size()));
      return two_sets ? Interactions::from_slots(sources, targets, table, base, options)
                      : Interactions::from_slots(sources, table, base, options);
    }
    const auto to = indices(pairs.targets);
    const auto from = indices(pairs.sources);
    return two_sets ? Interactions::from_pairs(sources, targets, to, from, base, options)
                    : Interactions::from_pairs(sources, to, from, base, options);
  };
  return {draw.chance(0.5) ? given(std::int32_t{}) : given(std::int64_t{}), standard};
}

enum class Matter { random_signs, one_sign, dipoles, molecules, crystal, one_cell };

struct Charge {
  Point place;
  double value;
};

/// What one cell holds. `shift` is the same in all.
std::vector<Charge> draw_charges(Draw& draw, Matter matter, int count, double bond,
                                 const Point& shift) {
  std::vector<Charge> charges;
  if (matter == Matter::crystal) {
    for (int ion = 0; ion < 8; ++ion) {
      Point place{};
      for (int a = 0; a < 3; ++a) place[a] = (ion >> a & 1) - 0.5 + shift[a] / 2;
      charges.push_back({place, std::popcount(1U * ion) % 2 - 0.5});
    }
    return charges;
  }
  for (int i = draw.between(1, count); i > 0; --i) {
    const Point centre = uniform_point(draw.random);
    const Point axis = uniform_point(draw.random);
    const double value = uniform(draw.random) + (matter == Matter::one_sign ? 1 : 0);
    const auto add = [&](double along, double share) {
      Point place{};
      for (int a = 0; a < 3; ++a) place[a] = (1 - bond) * centre[a] + along * bond * axis[a];
      charges.push_back({place, share * value});
    };
    add(0, 1);
    if (matter == Matter::dipoles) add(1, -1);
    if (matter != Matter::molecules) continue;
    add(1, -0.5);
    add(-1, -0.5);
  }
  return charges;
}

/// Appends one right-hand side: the multipoles of a few charges a cell, which floats hold exactly.
void draw_expansions(Draw& draw, const Operators& operators, std::int64_t cells, int size,
                     Values& expansions) {
  const int nodes = operators.nodes();
  const auto matter = static_cast<Matter>(draw.note("matter", draw.weighted({3, 3, 2, 2, 2, 1})));
  const int count = draw.note("charges", cells > 2000 ? 2 : 1 << draw.between(0, 4));
  const double bond = draw.scale(1e-3, 0.2);
  const Point shift = draw.chance(0.5) ? Point{} : uniform_point(draw.random);
  const double unit = std::ldexp(1, draw.between(-20, 20));
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    expansions.resize(expansions.size() + size);
    if (matter == Matter::one_cell && cell != cells / 2) continue;
    const std::span multipole = std::span(expansions).last(size);
    for (int part = 0; part < size / nodes; ++part) {
      Values values(nodes);
      for (const auto& [place, value] : draw_charges(draw, matter, count, bond, shift)) {
        add_charge(operators.order(), place, unit * value, values.data());
      }
      for (int node = 0; node < nodes; ++node) {
        const int place = operators.kernel().is_complex() ? 2 * node + part : part * nodes + node;
        multipole[place] = static_cast<float>(values[node]);
      }
    }
  }
}

Method draw_method(Draw& draw, const Setting& setting, const DrawnLists& lists) {
  const bool folds =
      lists.standard &&
      std::ranges::count(setting.operators.kernel().traits().parity, Parity::none) == 0;
  // Stacked operators take long to fill.
  const double cheap = setting.entries() <= 4096 && lists.lists.target_count() < 2000 ? 1 : 0;
  return static_cast<Method>(
      draw.weighted({6, 0.5 * cheap, 0.5 * cheap, cheap, 4, folds ? 6.0 : 0}));
}

double length(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, double value) { return std::hypot(sum, value); });
}

/// The norm of all products of an entry and an input value.
double terms_of(const Setting& setting, const Interactions& interactions, bool transposed,
                std::span<const double> inputs) {
  const Interactions on_host = interactions.to(Device::cpu());
  const detail::InteractionArrays lists = on_host.arrays();
  long double sum = 0;
  for (std::int32_t box = 0; box < 8 * lists.target_families; ++box) {
    for (int offset = 0; lists.target_cells[box] >= 0 && offset < offset_count; ++offset) {
      const std::int32_t source = lists.source_box(box, offset);
      if (source < 0) continue;
      const auto& [rows, columns, factor, matrices] = setting.dense.at(lists.levels[box / 8]);
      const double* entry = matrices.get() + std::int64_t{offset} * rows * columns;
      const double* const values = transposed
                                       ? &inputs[std::int64_t{lists.target_cells[box]} * columns]
                                       : &inputs[std::int64_t{lists.source_cells[source]} * rows];
      for (int m = 0; m < rows; ++m) {
        for (int l = 0; l < columns; ++l) {
          const long double term = 1.0L * factor * *entry++ * values[transposed ? l : m];
          sum += term * term;
        }
      }
    }
  }
  return static_cast<double>(std::sqrt(sum));
}

template <class Real>
Outcome run_case(Draw& draw, Setting& setting) {
  const Operators& operators = setting.operators;
  const DrawnLists drawn = draw_lists(draw, setting);
  const Interactions& lists = drawn.lists;
  draw.note("cells", lists.target_count());
  draw.note("pairs", lists.pair_count());
  const M2LOptions options{draw_method(draw, setting, drawn),
                           draw.note("reduced", draw.chance(0.7)), draw.chance(0.02)};
  draw.note("method", to_string(options.method));
  const bool transposed = draw.note("transposed", draw.chance(0.2));
  const int sides = draw.note("sides", 1 + draw.weighted({8, 1, 1}));
  const int input_size = transposed ? operators.local_size() : operators.multipole_size();
  const int output_size = transposed ? operators.multipole_size() : operators.local_size();
  Values inputs;
  for (int side = 0; side < sides; ++side) {
    draw_expansions(draw, operators, transposed ? lists.target_count() : lists.source_count(),
                    input_size, inputs);
  }
  const M2LApplyOptions how{draw.chance(0.5) ? 1 : -draw.scale(1e-3, 1e3), draw.chance(0.5)};

  Values exact(sides * (transposed ? lists.source_count() : lists.target_count()) * output_size);
  M2L<double> reference(Device::cpu(), operators, lists, {.method = Method::reference});
  for (const LevelReport& report : reference.levels()) {
    setting.dense.insert({report.level, operators.dense<double>(report.level)});
  }
  transposed ? reference.apply_transposed(inputs, exact, {}, how)
             : reference.apply(inputs, exact, {}, how);

  // Some plans come to their lists from others.
  const bool swapped = draw.note("swapped", draw.chance(0.15));
  M2L<Real> plan(setting.device, operators,
                 swapped ? Interactions::from_cells(full_level(2)) : lists, options);
  if (swapped) plan.set_interactions(lists);

  // What is added to is the far field once more, so that neither hides the other.
  Values before = converted<double>(converted<Real>(exact));
  if (how.overwrite) std::ranges::fill(before, NAN);
  const Device home = options.host_arrays ? Device::cpu() : setting.device;
  const auto gap = [&] { return draw.chance(0.5) ? 0 : draw.between(1, 9); };
  Padded<Real> in(home, inputs, sides, gap());
  Padded<Real> out(home, before, sides, gap());
  const auto apply = [&](const auto& from, const auto& to) {
    transposed ? plan.apply_transposed(from, to, {}, how) : plan.apply(from, to, {}, how);
    return out.values();
  };
  // Reports describe only `apply`, but in either sense a refined plan gives other bits.
  Padded<Real> guess(home, before, sides, 0);
  const M2LApplyOptions unchecked{how.scale, how.overwrite, false};
  transposed ? plan.apply_transposed(in.view(), guess.view(), {}, unchecked)
             : plan.apply(in.view(), guess.view(), {}, unchecked);
  Values found = draw.note("tables", draw.chance(0.15))
                     ? apply(in.table(input_size), out.table(output_size))
                     : apply(in.view(), out.view());
  Outcome outcome{.reached_m2l = lists.pair_count() > 0, .refined = found != guess.values()};
  if (!plan.levels().empty()) {
    draw.note("rank", plan.levels().back().rank);
    outcome.direct = plan.levels().back().why_not_folded.starts_with("no rank");
  }

  const double tolerance = operators.tolerance();
  const double floor = std::is_same_v<Real, float> ? 1e-6 : std::clamp(tolerance, 1e-12, 1e-9);
  for (std::size_t i = 0; i < found.size(); ++i)
    found[i] -= exact[i] + (how.overwrite ? 0 : before[i]);
  for (int side = 0; side < sides; ++side) {
    const auto part = [&](const Values& all) {
      return std::span(all).subspan(side * (all.size() / sides), all.size() / sides);
    };
    const double error = length(part(found));
    if (error == 0) continue;
    double bound = std::max(tolerance * length(part(exact)),
                            std::numeric_limits<Real>::min() * std::sqrt(part(exact).size()));
    if (error > bound / 2) {  // the terms take long
      bound = std::max(
          bound, floor * std::abs(how.scale) * terms_of(setting, lists, transposed, part(inputs)));
    }
    outcome.error = std::max(outcome.error, std::isnan(error) ? INFINITY : error / bound);
  }
  return outcome;
}

}  // namespace

Series m2l_series(Draw& draw, const Device& device) {
  const double width = draw.note("width", draw.chance(0.5) ? 1 : draw.scale(1e-2, 1e2));
  const bool periodic = draw.chance(0.08);
  const DrawnKernel kernel =
      periodic ? draw_periodic_kernel(draw, width / 2) : draw_kernel(draw, width, true);
  const bool one_set = kernel.kernel.traits().homogeneity.has_value();
  // The dense operators of a level take 2.5 kB an entry.
  const double most_entries = !one_set || periodic ? 2e4 : kernel.inputs() == 1 ? 1.2e5 : 4e4;
  int order = min_order + draw.weighted({2, 6, 8, 3, 1, 0.3});
  while (std::pow(order, 6) * kernel.inputs() * kernel.outputs() > most_entries) --order;
  // Mostly near the order's own error, as users choose it.
  const double tolerance =
      draw.chance(0.8) ? std::pow(0.2, order) * draw.scale(0.03, 3) : draw.scale(1e-12, 0.3);
  const auto setting = std::make_shared<Setting>(
      Setting{device,
              Operators(kernel.kernel, width,
                        {draw.note("order", order), draw.note("tolerance", tolerance)}),
              one_set ? draw.between(3, 20) : draw.between(3, order <= 4 ? 5 : 3), periodic});
  return [setting](Draw& next) {
    const bool in_float = setting->operators.tolerance() >= 1e-6 && next.chance(0.5);
    return next.note("float", in_float) ? run_case<float>(next, *setting)
                                        : run_case<double>(next, *setting);
  };
}

}  // namespace farfold::test
