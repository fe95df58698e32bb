#include "formula/source.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>

namespace farfold::detail {
namespace {

using Kind = Program::Kind;

/// A kernel's arguments may take 4 KiB. Further constants go into the text.
constexpr std::size_t max_arguments = 448;

std::string call(Op op, const std::string& a, const std::string& b) {
  static const std::map<Op, std::string> signs = {
      {Op::add, " + "}, {Op::subtract, " - "}, {Op::multiply, " * "}, {Op::divide, " / "}};
  static const std::map<Op, std::string> binary = {
      {Op::min, "min"}, {Op::max, "max"}, {Op::where_positive, "where_positive"}};
  static const std::map<Op, std::string> unary = {
      {Op::negate, "-"}, {Op::sqrt, "sqrt"},   {Op::rsqrt, "rsqrt"}, {Op::abs, "abs"},
      {Op::exp, "exp"},  {Op::expm1, "expm1"}, {Op::log, "log"},     {Op::log1p, "log1p"},
      {Op::sin, "sin"},  {Op::cos, "cos"},     {Op::tanh, "tanh"},   {Op::atan, "atan"},
      {Op::erf, "erf"},  {Op::erfc, "erfc"}};
  if (signs.contains(op)) return a + signs.at(op) + b;
  if (binary.contains(op)) return binary.at(op) + "(" + a + ", " + b + ")";
  return unary.at(op) + "(" + a + ")";
}

std::string element(const char* array, std::size_t index) {
  return std::string(array) + "[" + std::to_string(index) + "]";
}

std::string constant(const std::vector<double>& constants, std::size_t index) {
  if (index == 0) return "N(1)";
  if (index < max_arguments) return "N(" + element("constants", index) + ")";
  const auto bits = std::bit_cast<std::uint64_t>(constants[index]);
  return "N(__longlong_as_double(" + std::to_string(bits) + "ULL))";
}

std::string name_of(const Program& program, int slot) {
  if (slot < 0) return constant(program.constants, ~slot);
  if (slot >= program.first_register()) return std::string("v") += std::to_string(slot);
  if (slot >= Program::first_input) return element("in", slot - Program::first_input);
  return slot == variable::square ? "square" : element("r", slot);
}

std::string statement(const Program& program, const Program::Step& step) {
  const std::string a = name_of(program, step.a);
  const std::string b = name_of(program, step.b);
  const std::string product = a + " * " + b;
  if (step.kind == Kind::add_output) return element("sums", step.result) + " += " + product;
  if (step.kind == Kind::subtract_output) return element("sums", step.result) + " -= " + product;
  const std::string start = name_of(program, step.result) + " = ";
  if (step.kind == Kind::multiply_add) return start + name_of(program, step.c) + " + " + product;
  if (step.kind == Kind::multiply_subtract) {
    return start + name_of(program, step.c) + " - " + product;
  }
  return start + (step.kind == Kind::quick_sqrt ? "quick_sqrt(" + a + ")" : call(step.op, a, b));
}

std::string members(const Program& program, std::size_t constants, const std::string& qualifier) {
  std::string text = "  static constexpr int inputs = " + std::to_string(program.inputs) +
                     ", outputs = " + std::to_string(program.outputs) + R"(;
  template <class N, class Square>
  )" + qualifier + R"( void add(
      [[maybe_unused]] const N (&r)[3], const Square& square, const N* in, N* sums) const {
)";
  for (int i = 0; i < program.registers; ++i) {
    text += "    N " + name_of(program, program.first_register() + i) + ";\n";
  }
  const auto write = [&](const std::vector<Program::Step>& steps) {
    for (const Program::Step& step : steps) text += "    " + statement(program, step) + ";\n";
  };
  if (!program.core_test.empty()) {
    write(program.core_test);
    text += "    if (" + name_of(program, program.in_core) + ".raw != 0) {\n";
    write(program.core_steps);
    text += "    return;\n    }\n";
  }
  write(program.steps);
  return text + "  }\n  Real " + element("constants", std::min(constants, max_arguments)) + ";\n";
}

}  // namespace

std::string pair_source(const Program& program) {
  // A function that must be inlined would keep GCC's `flatten` from inlining what it calls.
  return members(program, program.constants.size(), "FARFOLD_HOST_DEVICE");
}

CudaSource cuda_source(const Program& program, Limits limits, Precision precision, int held) {
  std::vector<double> constants = program.constants;
  std::string at_zero;
  for (const auto& [output, input, value] : limits) {
    constants.push_back(value);
    at_zero += "    " + element("sums", output) + " += " + element("in", input) + " * " +
               constant(constants, constants.size() - 1) + ";\n";
  }
  std::string text = R"(#include "farfold/p2p/warp.cuh"
namespace farfold::detail {
using Mode = DirectMode<Precision{)" +
                     std::to_string(static_cast<int>(precision)) + "}>;\n";
  text += "constexpr int held = " + std::to_string(held) + ";\n";
  text += "using Real = Mode::Real;\nstruct Pair {\n" +
          members(program, constants.size(), "__forceinline__");
  text += "  static constexpr int has_limits = " + std::to_string(!limits.empty()) + R"(;
  template <class N>
  __forceinline__ void add_at_zero(const N* in, N* sums) const {
)" + at_zero +
          R"(  }
};
extern "C" __global__ void __launch_bounds__(most_threads)
direct(const __grid_constant__ DirectJob job, const __grid_constant__ Pair pair) {
  sum_groups<Mode, held>(job, pair);
}
}
)";
  constants.resize(std::min(constants.size(), max_arguments));
  return {std::move(text), std::move(constants)};
}

}  // namespace farfold::detail
