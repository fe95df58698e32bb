// The entries of a matrix mostly share their factors, as in f / r + r (r . f) / r^3. So each is
// taken as a polynomial in x, y and z, and each row is summed by Horner's rule.

#include "formula/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

/// The powers of x, y and z.
using Monomial = std::array<int, 3>;
/// A coefficient may itself depend on x, y and z.
using Polynomial = std::map<Monomial, Id>;

/// A larger sum or power stays one coefficient.
constexpr int max_terms = 8;

int degree_of(const Monomial& m) { return std::reduce(m.begin(), m.end()); }

/// By node. A product of sums is not multiplied out, since its terms might cancel.
std::vector<Polynomial> polynomials(Graph& graph, const Ids& roots) {
  std::vector<Polynomial> all(graph.size());
  const auto varies = [&](Id id) {
    return id != Graph::none && degree_of(all[id].rbegin()->first) != 0;
  };
  for (const Id id : graph.needed(roots)) {
    const auto [op, a, b, value, linear, uniform, axes] = graph[id];
    Polynomial& sum = all[id];
    const auto add = [&](const Monomial& m, Id term) {
      sum[m] = sum.contains(m) ? graph.sum(sum.at(m), term) : term;
    };
    const auto add_products = [&](const Polynomial& first, const Polynomial& second) {
      for (const auto& [m, x] : first) {
        for (const auto& [n, y] : second) {
          add({m[0] + n[0], m[1] + n[1], m[2] + n[2]}, graph.product(x, y));
        }
      }
    };
    if (op == Op::variable && value < variable::square) {
      add({value == 0, value == 1, value == 2}, graph.constant(1));
    } else if (op == Op::add && (varies(a) || varies(b))) {
      sum = all[a];
      for (const auto& [m, term] : all[b]) add(m, term);
    } else if (op == Op::multiply && (varies(a) || varies(b))) {
      if (all[a].size() == 1 || all[b].size() == 1) add_products(all[a], all[b]);
    } else if (op == Op::power && varies(a) && all[a].size() == 1) {
      const double n = graph[b].value;
      if (is_whole(n) && n > 0 && n <= max_terms) sum = all[a];
      for (int i = 1; !sum.empty() && i < n; ++i) add_products(std::exchange(sum, {}), all[a]);
    }
    if (sum.empty() || sum.size() > max_terms) sum = {{Monomial{}, id}};
  }
  return all;
}

/// An input, with its sign, times some factors.
struct Term {
  Id input;
  Ids factors;
};

/// Takes out the factor that the most terms share. Of several it takes the first of `directions`,
/// so that what remains is common to the rows.
Id horner(Graph& graph, std::vector<Term> terms, const Ids& directions) {
  const auto has = [](const Term& term, Id id) {
    return std::ranges::count(term.factors, id) != 0;
  };
  Ids candidates = directions;
  for (const Term& term : terms) {
    candidates.insert(candidates.end(), term.factors.begin(), term.factors.end());
  }
  const Id common = std::ranges::max(candidates, {}, [&](Id id) {
    return std::ranges::count_if(terms, [&](const Term& term) { return has(term, id); });
  });
  std::vector<Term> with;
  std::vector<Term> without;
  for (Term& term : terms) (has(term, common) ? with : without).push_back(std::move(term));
  Id sum = graph.constant(0);
  if (with.empty()) {
    for (const Term& term : without) sum = graph.sum(sum, term.input);
    return sum;
  }
  for (Term& term : with) term.factors.erase(std::ranges::find(term.factors, common));
  sum = graph.product(common, horner(graph, std::move(with), directions));
  return graph.sum(sum, horner(graph, std::move(without), directions));
}

}  // namespace

RealMatrix::RealMatrix(const FormulaMatrix& matrix) {
  const auto& given = matrix.rows;
  for (std::size_t t = 0; t < given.size(); ++t) {
    is_complex |= std::ranges::any_of(given[t], &Formula::is_complex);
    if (given[t].size() == given[0].size()) continue;
    fail(ErrorCode::invalid_argument, "the kernel's matrix is ragged: row ", t, " has ",
         given[t].size(), " entries, but row 0 has ", given[0].size());
  }
  const std::size_t width = given.empty() ? 0 : given[0].size();
  if (width == 0 || std::max(width, given.size()) > FormulaMatrix::max_side) {
    fail(ErrorCode::invalid_argument, "the kernel's matrix is ", given.size(), " x ", width,
         ", but must have from 1 to ", FormulaMatrix::max_side, " rows and columns");
  }
  const int parts = is_complex ? 2 : 1;
  rows = parts * static_cast<int>(given.size());
  columns = parts * static_cast<int>(width);
  for (int t = 0; t < rows; ++t) {
    for (int s = 0; s < columns; ++s) {
      const Formula& entry = given[t / parts][s / parts];
      const int turn = t % parts - s % parts;
      entries.push_back(turn == 0 ? entry.real() : turn * entry.imag());
    }
  }
}

PairFormula RealMatrix::pair(bool bind) const {
  PairFormula pair{{}, columns, {}};
  Graph& graph = pair.graph;
  const Ids roots = graph.admit(entries, bind);
  const auto input = [&](int s) { return graph.variable(variable::first_input + s); };
  if (roots.size() == 1) {
    pair.outputs = {graph.product(roots[0], input(0))};
    return pair;
  }
  const std::vector<Polynomial> all = polynomials(graph, roots);
  Ids coefficients;
  for (const Id root : roots) {
    for (const auto& [m, coefficient] : all[root]) coefficients.push_back(coefficient);
  }
  // With unit vectors, no factor leaves a float's range where the result does not.
  const Id square = graph.steepest_distance(coefficients);
  Ids directions(3, graph.power(square, -0.5));
  for (int axis = 0; axis < 3; ++axis) {
    directions[axis] = graph.product(graph.variable(axis), directions[axis]);
  }
  for (int t = 0; t < rows; ++t) {
    std::vector<Term> terms;
    for (int s = 0; s < columns; ++s) {
      for (const auto& [m, coefficient] : all[roots[t * columns + s]]) {
        const auto [factor, core] =
            graph.split(graph.product(coefficient, graph.power(square, degree_of(m) / 2.0)));
        if (factor == 0) continue;
        Term& term = terms.emplace_back(Term{graph.times(factor < 0 ? -1 : 1, input(s)), {}});
        term.factors = {graph.times(std::abs(factor), core)};
        for (int axis = 0; axis < 3; ++axis) {
          term.factors.insert(term.factors.end(), m[axis], directions[axis]);
        }
      }
    }
    pair.outputs.push_back(horner(graph, std::move(terms), directions));
  }
  return pair;
}

bool RealMatrix::is_reciprocal() const {
  if (rows != columns) return false;
  Graph graph;
  const Ids roots = graph.admit(entries, true);
  const std::vector<Polynomial> all = polynomials(graph, roots);
  const int parts = is_complex ? 2 : 1;
  for (int t = 0; t < rows; ++t) {
    for (int s = 0; s < columns; s += parts) {
      Polynomial reversed = all[roots[(s + t % parts) * columns + t - t % parts]];
      for (auto& [m, coefficient] : reversed) {
        for (int axis = 0; axis < 3; ++axis) {
          if (graph.reads(coefficient, axis)) return false;
        }
        coefficient = graph.times(degree_of(m) % 2 == 0 ? 1 : -1, coefficient);
      }
      if (reversed != all[roots[t * columns + s]]) return false;
    }
  }
  return true;
}

}  // namespace farfold::detail
