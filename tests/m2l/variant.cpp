#include "m2l/variant.hpp"

#include <algorithm>
#include <utility>

#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

/// Expansions as `Call::scattered` lays them out.
template <class Real>
class Scattered {
 public:
  Scattered(const Device& device, const Values& values, std::size_t nodes, std::size_t nulls)
      : nodes_(nodes), cells_(values.size() / nodes) {
    std::vector<Real> spread(cells_ * (nodes + 1));
    for (std::size_t i = 0; i < values.size(); ++i) spread[place(i)] = static_cast<Real>(values[i]);
    storage_ = copy_to(device, spread);
    std::vector<Real*> pointers(cells_);
    for (std::size_t cell = 0; cell < cells_; ++cell) {
      if (nulls == 0 || cell % nulls != 0) pointers[cell] = storage_.data() + place(cell * nodes);
    }
    table = copy_to(device, pointers);
  }

  [[nodiscard]] Values gathered() const {
    const std::vector<Real> spread = storage_.to_host();
    Values values(cells_ * nodes_);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = spread[place(i)];
    return values;
  }

  detail::Buffer<Real*> table;

 private:
  [[nodiscard]] std::size_t place(std::size_t i) const {
    return (cells_ - 1 - i / nodes_) * (nodes_ + 1) + i % nodes_;
  }

  std::size_t nodes_, cells_;
  detail::Buffer<Real> storage_;
};

template <class Real>
Values apply_on(const Device& device, std::pair<int, int> sizes, M2L<Real>& m2l,
                const Values& multipoles, const Values& locals, M2LApplyOptions options,
                Call call) {
  const auto apply = [&](const auto& inputs, const auto& outputs) {
    if (call.transposed) return m2l.apply_transposed(inputs, outputs, {}, options);
    m2l.apply(inputs, outputs, {}, options);
  };
  if (call.scattered) {
    if (call.transposed) std::swap(sizes.first, sizes.second);
    const Scattered<Real> inputs(device, multipoles, sizes.first, call.null_inputs);
    const Scattered<Real> outputs(device, locals, sizes.second, call.null_outputs);
    apply(inputs.table, outputs.table);
    return outputs.gathered();
  }
  const auto inputs = copy_to(device, converted<Real>(multipoles));
  auto outputs = copy_to(device, converted<Real>(locals));
  apply(ArrayView(inputs.data(), inputs.size(), call.input_stride),
        ArrayView(outputs.data(), outputs.size(), call.output_stride));
  return converted<double>(outputs.to_host());
}

template <class Real>
M2L<Real> make_m2l(const Variant& variant, const Problem& problem, const Device& device) {
  return {device, problem.operators, problem.lists, variant.options};
}

}  // namespace

bool Variant::compresses() const {
  return options.method == Method::automatic || options.method == Method::gemm ||
         options.method == Method::folded;
}

double Variant::bound(const Operators& operators) const {
  return compresses() ? operators.tolerance() : rounding();
}

double Variant::rounding() const {
  // Rounding errors of random sign over 189 * 64 terms add up to a few tens of units at most.
  return precision == Precision::f32 ? 2e-6 : 1e-14;
}

std::ostream& operator<<(std::ostream& out, const Variant& variant) {
  return out << (variant.cuda ? "cuda_" : "cpu_") << to_string(variant.options.method)
             << (variant.precision == Precision::f32 ? "_f32" : "_f64")
             << (variant.options.reduced_precision ? "" : "_full");
}

std::vector<Variant> all_variants() {
  using enum Method;
  std::vector<Variant> variants;
  for (const bool cuda : {false, true}) {
    for (const Precision precision : {Precision::f32, Precision::f64}) {
      for (const Method method : {automatic, reference, gemv, gemv_batched, gemm, folded}) {
        variants.push_back({cuda, precision, {method, true}});
      }
      for (const Method method : {gemm, folded}) {
        variants.push_back({cuda, precision, {method, false}});
      }
    }
  }
  return variants;
}

std::vector<Variant> compressed_variants(const Device& device, const Operators& operators) {
  std::vector<Variant> variants = all_variants();
  std::erase_if(variants, [&](const Variant& variant) {
    const Method method = variant.options.method;
    const bool serves =
        method == Method::gemm || (method == Method::folded && has_parity(operators.kernel()));
    return !serves || variant.cuda != device.is_cuda() ||
           (variant.precision == Precision::f32 && operators.tolerance() < 1e-6);
  });
  return variants;
}

bool has_parity(const Kernel& kernel) {
  return std::ranges::count(kernel.traits().parity, Parity::none) == 0;
}

Plan::Plan(const Variant& variant, const Problem& problem, const Device& device)
    : device_(variant.options.host_arrays ? Device::cpu() : variant.device()),
      multipole_size_(problem.operators.multipole_size()),
      local_size_(problem.operators.local_size()),
      m2l_(variant.precision == Precision::f32
               ? Either(make_m2l<float>(variant, problem, device))
               : Either(make_m2l<double>(variant, problem, device))) {}

Values Plan::apply(const Values& multipoles, const Values& locals, M2LApplyOptions options,
                   Call call) {
  Values result = std::visit(
      [&](auto& m2l) {
        return apply_on(device_, {multipole_size_, local_size_}, m2l, multipoles, locals, options,
                        call);
      },
      m2l_);
  for (const LevelReport& report : levels()) {
    EXPECT_TRUE(call.may_turn_dense || !report.why_not_folded.starts_with("no rank"));
  }
  return result;
}

Values Plan::far_field(const Problem& problem) {
  return apply(problem.multipoles, Values(problem.local_count(), not_a_number),
               {.overwrite = true});
}

void Plan::set_interactions(const Interactions& interactions) {
  std::visit([&](auto& m2l) { m2l.set_interactions(interactions); }, m2l_);
}

std::span<const LevelReport> Plan::levels() const {
  return std::visit([](const auto& m2l) { return m2l.levels(); }, m2l_);
}

std::size_t Plan::scratch_bytes() const {
  return std::visit([](const auto& m2l) { return m2l.scratch_bytes(); }, m2l_);
}

void VariantTest::SetUp() {
  if (GetParam().cuda) FARFOLD_NEED_GPU();
}

void VariantTest::expect_like_reference(const Problem& problem, bool standard_lists) {
  const Variant& variant = GetParam();
  const bool parity = has_parity(problem.operators.kernel());
  if (variant.options.method == Method::folded && !(parity && standard_lists)) {
    EXPECT_THAT([&] { return Plan(variant, problem); },
                fails_with(ErrorCode::unsupported, "folded", parity ? "standard" : "parity"));
    return;
  }
  ASSERT_GT(problem.lists.pair_count(), 0);
  const Values locals = Plan(variant, problem).far_field(problem);
  EXPECT_LT(worst_level_error(problem, locals, reference_locals(problem)),
            variant.bound(problem.operators));
}

const Operators& laplace_operators() {
  static const Operators operators(Kernel::laplace(), 1.5, {4, 1e-3});
  return operators;
}

Cells small_tree() {
  // The error of a handful of cells scatters too widely for their level to be judged alone.
  Cells cells = random_tree(1, 4, 0.55);
  std::erase_if(cells, [](const Cell& cell) { return cell.level == 2; });
  return joined(cells, full_level(2));
}

}  // namespace farfold::test
