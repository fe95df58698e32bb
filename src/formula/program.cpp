#include "formula/program.hpp"

#include <algorithm>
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
      image[id] = node.a == Graph::none ? graph.insert(node)
                                        : lower(node.op, image[node.a],
                                                node.b == Graph::none ? node.b : image[node.b]);
    }
    for (const Id output : pair.outputs) outputs.push_back(image[output]);
  }

  Graph graph;
  Ids outputs;

 private:
  Id put(Op op, Id a, Id b = Graph::none) {
    if ((op == Op::add || op == Op::multiply) && a > b) std::swap(a, b);
    return graph.insert({op, a, b});
  }

  Id lower(Op op, Id a, Id b) {
    if (op == Op::with_slope) return a;
    if (op == Op::power) return power(a, graph[b].value);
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

/// Replaces the nodes in the program's steps by slots, and reuses a register after its last read.
void assign_slots(const Graph& graph, Program& program) {
  std::vector<int> slot(graph.size(), -1);
  std::vector<const Step*> last_read(graph.size());
  for (const Step& step : program.steps) {
    for (const Id id : {step.a, step.b, step.c}) {
      last_read[id] = &step;
      if (graph[id].op == Op::variable) {
        const int number = static_cast<int>(graph[id].value);
        slot[id] =
            graph[id].linear ? number - variable::first_input + Program::first_input : number;
        program.directed |= number < variable::square;
      } else if (graph[id].op == Op::constant && slot[id] < 0) {
        slot[id] = program.first_register();
        program.constants.push_back(graph[id].value);
      }
    }
  }
  std::vector<int> spare;
  for (Step& step : program.steps) {
    for (int* operand : {&step.a, &step.b, &step.c}) {
      const Id id = std::exchange(*operand, slot[*operand]);
      if (last_read[id] != &step || *operand < program.first_register()) continue;
      spare.push_back(*operand);
      last_read[id] = nullptr;
    }
    if (step.kind >= Kind::add_output) continue;
    if (spare.empty()) spare.push_back(program.first_register() + program.registers++);
    slot[step.result] = spare.back();
    step.result = spare.back();
    spare.pop_back();
  }
}

void check_size(const Program& program) {
  const int slots = program.first_register() + program.registers;
  if (program.steps.size() > Program::max_steps || slots > Program::max_slots) {
    fail(ErrorCode::unsupported, "a formula's derivatives take ", program.steps.size(),
         " steps on ", slots, " values, but the limits are ", Program::max_steps, " and ",
         Program::max_slots);
  }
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
  Lowering lowered(pair, exact_roots);
  Program program;
  program.inputs = pair.inputs;
  program.outputs = static_cast<int>(pair.outputs.size());
  program.steps = Selection(lowered.graph, lowered.outputs, exact_roots).steps;
  assign_slots(lowered.graph, program);
  check_size(program);
  return program;
}

Program with_core(Program program, Program test, Program core) {
  Program whole;
  whole.inputs = program.inputs;
  whole.outputs = program.outputs;
  for (const Program* part : {&program, &test, &core}) {
    whole.constants.insert(whole.constants.end(), part->constants.begin(), part->constants.end());
    whole.registers = std::max(whole.registers, part->registers);
    whole.directed |= part->directed;
  }
  // The parts have their own constants, and share the registers.
  int first_constant = whole.first_constant();
  for (Program* part : {&program, &test, &core}) {
    const auto move = [&](int& slot) {
      if (slot >= part->first_register()) {
        slot += whole.first_register() - part->first_register();
      } else if (slot >= part->first_constant()) {
        slot += first_constant - part->first_constant();
      }
    };
    for (Step& step : part->steps) {
      for (int* operand : {&step.a, &step.b, &step.c}) move(*operand);
      if (step.kind < Kind::add_output) move(step.result);
    }
    first_constant += static_cast<int>(part->constants.size());
  }
  whole.in_core = test.steps.back().a;
  test.steps.pop_back();
  whole.steps = std::move(program.steps);
  whole.core_test = std::move(test.steps);
  whole.core_steps = std::move(core.steps);
  check_size(whole);
  return whole;
}

}  // namespace farfold::detail
