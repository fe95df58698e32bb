#include "formula/program.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

using Kind = Program::Kind;
using Step = Program::Step;

/// Rewrites a simplified graph in the operations that a machine has.
class Lowering {
 public:
  Lowering(const PairFormula& pair, bool exact_roots) : exact_roots_(exact_roots) {
    const Graph& from = pair.graph;
    const Ids order = from.needed(pair.outputs);
    Ids image(from.size());
    for (const Id id : order) {
      const Graph::Node& node = from[id];
      inverts_square_ |= node.op == Op::power && from[node.b].value < 0 &&
                         from[node.a].op == Op::variable && from[node.a].value == variable::square;
    }
    for (const Id id : order) {
      const Graph::Node& node = from[id];
      if (node.uniform && node.op != Op::constant) {
        image[id] = parameter(node.value);
      } else if (node.a == Graph::none) {
        image[id] = graph.insert(node);
      } else {
        image[id] = lower(node.op, image[node.a], node.b == Graph::none ? node.b : image[node.b]);
      }
    }
    for (const Id output : pair.outputs) outputs.push_back(image[output]);
  }

  Graph graph;
  Ids outputs;
  int parameter_range = 0;

 private:
  /// What depends on parameters alone is computed here, once.
  Id parameter(double value) {
    const int exponent = std::isfinite(value) ? std::ilogb(value == 0 ? 1 : value) : INT_MAX;
    parameter_range = std::max(parameter_range, std::abs(exponent));
    return graph.parameter(value);
  }

  Id put(Op op, Id a, Id b = Graph::none) {
    if ((op == Op::add || op == Op::multiply) && a > b) std::swap(a, b);
    return graph.insert({op, a, b});
  }

  Id lower(Op op, Id a, Id b) {
    if (op == Op::with_slope) return a;
    if (op == Op::power) return power(a, graph[b].value);
    if (op == Op::multiply && graph[a].op == Op::constant && graph[b].op == Op::multiply) {
      const Graph::Node inner = graph[b];
      for (const auto& [front, rest] : {std::pair{inner.a, inner.b}, std::pair{inner.b, inner.a}}) {
        if (graph[front].op != Op::parameter) continue;
        return put(op, parameter(graph[a].value * graph[front].value), rest);
      }
    }
    if (op == Op::multiply && graph.is(a, -1)) return put(Op::negate, b);
    if (op == Op::add && graph[b].op == Op::negate) return put(Op::subtract, a, graph[b].a);
    if (op == Op::add && graph[a].op == Op::negate) return put(Op::subtract, b, graph[a].a);
    return put(op, a, b);
  }

  /// For n >= 1. Small odd powers build on each other, as a kernel's derivatives do.
  Id repeated(Id x, int n) {
    if (n == 1) return x;
    if (n % 2 == 0) {
      const Id half = repeated(x, n / 2);
      return put(Op::multiply, half, half);
    }
    const Id most = repeated(x, n < 12 ? n - 2 : n - 1);
    return put(Op::multiply, most, n < 12 ? repeated(x, 2) : x);
  }

  Id reciprocal(Id x) { return put(Op::divide, graph.constant(1), x); }

  Id power(Id x, double exponent) {
    if (2 * exponent != std::rint(2 * exponent) || std::abs(exponent) > 1e6) {
      const Id logarithm = put(Op::log, x);
      const Id value = put(Op::exp, put(Op::multiply, logarithm, graph.constant(exponent)));
      return exponent > 0 ? put(Op::where_positive, put(Op::abs, x), value) : value;
    }
    const int halves = static_cast<int>(2 * exponent);
    const bool by_root = !exact_roots_ && inverts_square_ && x == graph.variable(variable::square);
    if (halves % 2 == 0 && halves > 0) return repeated(x, halves / 2);
    if (halves % 2 == 0 && !by_root) return repeated(reciprocal(x), -halves / 2);
    if (halves < 0) {
      return repeated(exact_roots_ ? reciprocal(put(Op::sqrt, x)) : put(Op::rsqrt, x), -halves);
    }
    const Id root = by_root ? put(Op::multiply, x, put(Op::rsqrt, x)) : put(Op::sqrt, x);
    return halves == 1 ? root : put(Op::multiply, root, repeated(x, halves / 2));
  }

  bool exact_roots_;
  bool inverts_square_ = false;
};

/// Turns a lowered graph into steps whose operands are nodes, and fuses products into sums.
class Selection {
 public:
  Selection(Graph& graph, const Ids& outputs, bool exact_roots)
      : graph_(graph), one_(graph.constant(1)), uses_(graph.size()), fused_(graph.size()) {
    const Ids order = graph.needed(outputs);
    for (const Id output : outputs) ++uses_[output];
    for (const Id id : order) {
      for (const Id operand : {graph[id].a, graph[id].b}) {
        if (operand != Graph::none) ++uses_[operand];
      }
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) select_output(static_cast<int>(i), outputs[i]);
    for (const auto id : std::views::reverse(order)) {
      if (graph[id].a != Graph::none && !fused_[id]) select(id, exact_roots);
    }
    // An output takes a term as soon as that is known, which frees its registers.
    std::ranges::stable_sort(steps, {}, [](const Step& step) {
      return step.kind >= Kind::add_output ? 2 * std::max(step.a, step.b) + 1 : 2 * step.result;
    });
  }

  std::vector<Step> steps;

 private:
  /// Claims a node for its only user, if it is an `op`.
  bool fuse(Id id, Op op) {
    if (graph_[id].op != op || uses_[id] != 1) return false;
    fused_[id] = true;
    return true;
  }

  void select_output(int output, Id root) {
    for (std::vector<std::pair<Id, bool>> terms = {{root, true}}; !terms.empty();) {
      const auto [id, positive] = terms.back();
      terms.pop_back();
      const Graph::Node node = graph_[id];
      const Kind kind = positive ? Kind::add_output : Kind::subtract_output;
      if (fuse(id, Op::add) || fuse(id, Op::subtract)) {
        terms.emplace_back(node.a, positive);
        terms.emplace_back(node.b, positive == (node.op == Op::add));
      } else if (fuse(id, Op::negate)) {
        terms.emplace_back(node.a, !positive);
      } else if (fuse(id, Op::multiply)) {
        steps.push_back({kind, node.op, output, node.a, node.b, node.a});
      } else if (!graph_.is(id, 0)) {
        steps.push_back({kind, node.op, output, id, one_, id});
      }
    }
  }

  void select(Id id, bool exact_roots) {
    Graph::Node node = graph_[id];
    if (node.op == Op::add && graph_[node.a].op == Op::multiply && uses_[node.a] == 1) {
      std::swap(node.a, node.b);
    }
    if ((node.op == Op::add || node.op == Op::subtract) && fuse(node.b, Op::multiply)) {
      steps.push_back({node.op == Op::add ? Kind::multiply_add : Kind::multiply_subtract, node.op,
                       id, graph_[node.b].a, graph_[node.b].b, node.a});
    } else {
      steps.push_back({node.op == Op::sqrt && !exact_roots ? Kind::quick_sqrt : Kind::apply,
                       node.op, id, node.a, node.b == Graph::none ? node.a : node.b, node.a});
    }
  }

  const Graph& graph_;
  Id one_;
  std::vector<int> uses_;
  std::vector<bool> fused_;
};

/// Replaces the nodes in `steps` by the program's slots, and reuses a register after its last read.
void assign_slots(const Graph& graph, std::vector<Step>& steps, Program& program) {
  std::vector<int> slot(graph.size());
  std::vector<const Step*> last_read(graph.size());
  for (const Step& step : steps) {
    for (const Id id : {step.a, step.b, step.c}) {
      if (std::exchange(last_read[id], &step) != nullptr || graph[id].a != Graph::none) continue;
      if (graph[id].op == Op::variable) {
        const int number = static_cast<int>(graph[id].value);
        slot[id] =
            graph[id].linear ? number - variable::first_input + Program::first_input : number;
        program.directed |= number < variable::square;
      } else if (graph.is(id, 1)) {
        slot[id] = ~0;
      } else {
        slot[id] = ~static_cast<int>(program.constants.size());
        program.constants.push_back(graph[id].value);
      }
    }
  }
  int registers = 0;
  std::vector<int> spare;
  for (Step& step : steps) {
    for (int* operand : {&step.a, &step.b, &step.c}) {
      const Id id = std::exchange(*operand, slot[*operand]);
      if (last_read[id] != &step || *operand < program.first_register()) continue;
      spare.push_back(*operand);
      last_read[id] = nullptr;
    }
    if (step.kind >= Kind::add_output) continue;
    if (spare.empty()) spare.push_back(program.first_register() + registers++);
    slot[step.result] = spare.back();
    step.result = spare.back();
    spare.pop_back();
  }
  program.registers = std::max(program.registers, registers);
}

/// The steps of a pair, on the slots of `program`.
std::vector<Step> steps_of(const PairFormula& pair, bool exact_roots, Program& program) {
  Lowering lowered(pair, exact_roots);
  std::vector<Step> steps = Selection(lowered.graph, lowered.outputs, exact_roots).steps;
  if (steps.size() > Program::max_steps) {
    fail(ErrorCode::unsupported, "a formula's derivatives take ", steps.size(),
         " steps, but the limit is ", Program::max_steps);
  }
  assign_slots(lowered.graph, steps, program);
  program.parameter_range = std::max(program.parameter_range, lowered.parameter_range);
  return steps;
}

}  // namespace

int Program::cost() const {
  constexpr int root = 5;
  constexpr int series = 18;
  int sum = static_cast<int>(core_test.size());
  for (const Step& step : steps) {
    const bool applies = step.kind == Kind::apply;
    const bool is_root = step.op == Op::divide || step.op == Op::sqrt || step.op == Op::rsqrt;
    if (applies && (step.op == Op::power || step.op >= Op::exp)) {
      sum += series;
    } else {
      sum += step.kind == Kind::quick_sqrt || (applies && is_root) ? root : 1;
    }
  }
  return sum;
}

Program make_program(const PairFormula& pair, bool exact_roots) {
  Program program;
  program.inputs = pair.inputs;
  program.outputs = static_cast<int>(pair.outputs.size());
  program.steps = steps_of(pair, exact_roots, program);
  return program;
}

void add_core(Program& program, const PairFormula& test, const PairFormula& core,
              bool exact_roots) {
  program.core_test = steps_of(test, exact_roots, program);
  program.in_core = program.core_test.back().a;
  program.core_test.pop_back();
  program.core_steps = steps_of(core, exact_roots, program);
}

}  // namespace farfold::detail
