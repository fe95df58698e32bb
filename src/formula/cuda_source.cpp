#include "formula/cuda_source.hpp"

#include <bit>
#include <cstdint>
#include <locale>
#include <map>
#include <sstream>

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

class Writer {
 public:
  Writer(const Program& program, std::vector<double>& arguments) : arguments_(arguments) {
    names_ = {"r[0]", "r[1]", "r[2]", "square"};
    for (int i = 0; i < program.inputs; ++i) names_.push_back(element("in", i));
    for (const double value : program.constants) names_.push_back(constant(value));
    for (int i = 0; i < program.registers; ++i) names_.push_back(element("v", i));
  }

  std::string constant(double value) {
    if (value == 1 || arguments_.size() == max_arguments) {
      return "N(__longlong_as_double(" + std::to_string(std::bit_cast<std::uint64_t>(value)) +
             "ULL))";
    }
    arguments_.push_back(value);
    return "N::of(" + element("constants", arguments_.size() - 1) + ")";
  }

  [[nodiscard]] std::string statement(const Program::Step& step) const {
    const std::string product = names_[step.a] + " * " + names_[step.b];
    if (step.kind == Kind::add_output) return element("sums", step.result) + " += " + product;
    if (step.kind == Kind::subtract_output) return element("sums", step.result) + " -= " + product;
    const std::string start = names_[step.result] + " = ";
    if (step.kind == Kind::multiply_add) return start + names_[step.c] + " + " + product;
    if (step.kind == Kind::multiply_subtract) return start + names_[step.c] + " - " + product;
    if (step.kind == Kind::quick_sqrt) return start + "quick_sqrt(" + names_[step.a] + ")";
    return start + call(step.op, names_[step.a], names_[step.b]);
  }

 private:
  std::vector<double>& arguments_;
  std::vector<std::string> names_;
};

}  // namespace

CudaSource cuda_source(const Program& program, Limits limits, Precision precision, int held) {
  CudaSource source;
  Writer writer(program, source.constants);
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << "#include \"farfold/p2p/warp.cuh\"\n"
          "namespace farfold::detail {\n"
          "using Mode = DirectMode<Precision{"
       << static_cast<int>(precision)
       << "}>;\n"
          "using N = Number<Mode::Real>;\n"
          "struct Pair {\n"
          "  static constexpr int inputs = "
       << program.inputs << ", outputs = " << program.outputs
       << ", has_limits = " << !limits.empty()
       << ";\n"
          "  __forceinline__ void add(const N (&r)[3], const N& square, const N* in, N* sums) "
          "const {\n"
          "    N v["
       << program.registers + 1 << "];\n";
  const auto write = [&](const std::vector<Program::Step>& steps) {
    for (const Program::Step& step : steps) text << "    " << writer.statement(step) << ";\n";
  };
  if (!program.core_test.empty()) {
    write(program.core_test);
    text << "    if (v[" << program.in_core - program.first_register() << "].raw != 0) {\n";
    write(program.core_steps);
    text << "    return;\n    }\n";
  }
  write(program.steps);
  text << "  }\n  __forceinline__ void add_at_zero(const N* in, N* sums) const {\n";
  for (const auto& [output, input, value] : limits) {
    text << "    sums[" << output << "] += in[" << input << "] * " << writer.constant(value)
         << ";\n";
  }
  if (source.constants.empty()) source.constants.push_back(0);
  text << "  }\n  Mode::Real constants[" << source.constants.size()
       << "];\n"
          "};\n"
          "constexpr int held = "
       << held
       << ";\n"
          "extern \"C\" __global__ void __launch_bounds__(DirectWarp<Mode, Pair, held>::warps * "
          "warp_lanes)\n"
          "direct(const __grid_constant__ DirectJob job, const __grid_constant__ Pair pair) {\n"
          "  sum_groups<Mode, held>(job, pair);\n"
          "}\n"
          "}\n";
  source.text = text.str();
  return source;
}

}  // namespace farfold::detail
