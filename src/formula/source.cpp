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

/// Null for a function.
const char* sign_of(Op op) {
  static const std::map<Op, const char*> signs = {
      {Op::add, " + "}, {Op::subtract, " - "}, {Op::multiply, " * "}, {Op::divide, " / "}};
  return signs.contains(op) ? signs.at(op) : nullptr;
}

std::string call(Op op, const std::string& a, const std::string& b) {
  static const std::map<Op, std::string> binary = {
      {Op::min, "min"}, {Op::max, "max"}, {Op::where_positive, "where_positive"}};
  static const std::map<Op, std::string> unary = {
      {Op::negate, "-"}, {Op::sqrt, "sqrt"},   {Op::rsqrt, "rsqrt"}, {Op::abs, "abs"},
      {Op::exp, "exp"},  {Op::expm1, "expm1"}, {Op::log, "log"},     {Op::log1p, "log1p"},
      {Op::sin, "sin"},  {Op::cos, "cos"},     {Op::tanh, "tanh"},   {Op::atan, "atan"},
      {Op::erf, "erf"},  {Op::erfc, "erfc"}};
  if (const char* sign = sign_of(op)) return a + sign + b;
  if (binary.contains(op)) return binary.at(op) + "(" + a + ", " + b + ")";
  return unary.at(op) + "(" + a + ")";
}

std::string element(const char* array, std::size_t index) {
  return std::string(array) + "[" + std::to_string(index) + "]";
}

/// Writes a program's steps, on `Number`s or on their raw values. NVRTC is slow to inline the
/// operators of the first.
struct Writer {
  const Program& program;
  bool raw;

  [[nodiscard]] std::string type() const { return raw ? "Real" : "N"; }
  [[nodiscard]] std::string value(const std::string& number) const {
    return raw ? number + ".raw" : number;
  }

  [[nodiscard]] std::string constant(const std::vector<double>& constants,
                                     std::size_t index) const {
    if (index == 0) return type() + "(1)";
    if (index < max_arguments) return type() + "(" + element("constants", index) + ")";
    const auto bits = std::bit_cast<std::uint64_t>(constants[index]);
    return type() + "(__longlong_as_double(" + std::to_string(bits) + "ULL))";
  }

  [[nodiscard]] std::string name_of(int slot) const {
    if (slot < 0) return constant(program.constants, ~slot);
    if (slot >= program.first_register()) return std::string("v") += std::to_string(slot);
    if (slot >= Program::first_input) return value(element("in", slot - Program::first_input));
    return value(slot == variable::square ? "square" : element("r", slot));
  }

  [[nodiscard]] std::string statement(const Program::Step& step) const {
    const std::string a = name_of(step.a);
    const std::string b = name_of(step.b);
    const std::string product = a + " * " + b;
    const std::string sum = value(element("sums", step.result));
    if (step.kind == Kind::add_output) return sum + " += " + product;
    if (step.kind == Kind::subtract_output) return sum + " -= " + product;
    const std::string start = name_of(step.result) + " = ";
    if (step.kind == Kind::multiply_add) return start + name_of(step.c) + " + " + product;
    if (step.kind == Kind::multiply_subtract) return start + name_of(step.c) + " - " + product;
    const bool is_root = step.kind == Kind::quick_sqrt;
    if (!is_root && (step.op == Op::negate || sign_of(step.op) != nullptr))
      return start + call(step.op, a, b);
    const auto number = [&](const std::string& x) { return raw ? "N::of(" + x + ")" : x; };
    return start +
           value(is_root ? "quick_sqrt(" + number(a) + ")" : call(step.op, number(a), number(b)));
  }

  [[nodiscard]] std::string members(std::size_t constants, const std::string& qualifier) const {
    std::string text = "  static constexpr int inputs = " + std::to_string(program.inputs) +
                       ", outputs = " + std::to_string(program.outputs) + R"(;
  template <class N>
  )" + qualifier + R"( void add(
      [[maybe_unused]] const N (&r)[3], const N& square, const N* in, N* sums) const {
)";
    for (int i = 0; i < program.registers; ++i) {
      text += "    " + type() + " " + name_of(program.first_register() + i) + ";\n";
    }
    const auto write = [&](const std::vector<Program::Step>& steps) {
      for (const Program::Step& step : steps) text += "    " + statement(step) + ";\n";
    };
    if (!program.core_test.empty()) {
      write(program.core_test);
      text += "    if (" + name_of(program.in_core) + (raw ? "" : ".raw") + " != 0) {\n";
      write(program.core_steps);
      text += "    return;\n    }\n";
    }
    write(program.steps);
    return text + "  }\n  Real " + element("constants", std::min(constants, max_arguments)) + ";\n";
  }
};

}  // namespace

std::string pair_source(const Program& program) {
  // A function that must be inlined would keep GCC's `flatten` from inlining what it calls.
  return Writer{program, false}.members(program.constants.size(), "FARFOLD_HOST_DEVICE");
}

CudaSource cuda_source(const Program& program, Limits limits, Precision precision, int held,
                       bool listed) {
  std::vector<double> constants = program.constants;
  const Writer writer{program, true};
  std::string at_zero;
  for (const auto& [output, input, value] : limits) {
    constants.push_back(value);
    at_zero += "    " + writer.value(element("sums", output)) +
               " += " + writer.value(element("in", input)) + " * " +
               writer.constant(constants, constants.size() - 1) + ";\n";
  }
  std::string text = R"(#include "farfold/p2p/warp.cuh"
namespace farfold::detail {
using Mode = DirectMode<Precision{)" +
                     std::to_string(static_cast<int>(precision)) + "}>;\n";
  text += "constexpr int held = " + std::to_string(held) + ";\n";
  text += "using Real = Mode::Real;\nstruct Pair {\n" +
          writer.members(constants.size(), "__forceinline__");
  text += "  static constexpr int has_limits = " + std::to_string(!limits.empty()) + R"(;
  template <class N>
  __forceinline__ void add_at_zero(const N* in, N* sums) const {
)" + at_zero +
          R"(  }
};
extern "C" __global__ void __launch_bounds__(most_threads)
direct(const __grid_constant__ DirectJob job, const __grid_constant__ Pair pair) {
)";
  text += listed ? "  add_listed<Mode>" : "  sum_groups<Mode, held>";
  text += "(job, pair);\n}\n}\n";
  constants.resize(std::min(constants.size(), max_arguments));
  return {std::move(text), std::move(constants)};
}

}  // namespace farfold::detail
