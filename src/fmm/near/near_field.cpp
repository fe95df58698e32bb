#include "fmm/near/near_field.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "farfold/p2p/cpu.hpp"
#include "farfold/p2p/tile.hpp"
#include "formula/interpreter.hpp"
#include "formula/source.hpp"
#include "formula/symbolic.hpp"
#include "operators/parallel.hpp"
#include "physics/code.hpp"
#include "physics/evaluate.hpp"

#if FARFOLD_WITH_CUDA
#include "core/cuda_check.hpp"
#include "formula/nvrtc.hpp"
#endif

namespace farfold::detail {
namespace {

constexpr int max_rhs = 16;
/// Of a source, so that a warp's batch fits into shared memory.
constexpr int max_inputs = 160;
/// A thread polls for an interrupt between groups, so those with more sources than this are cut
/// into pieces of about `work_a_piece` pairs of 1 / r.
constexpr std::int64_t many_sources = 1 << 16;
constexpr double work_a_piece = 2e8;

/// A plain callable as a functor. It's not called at distance zero.
struct Callback {
  const Kernel* kernel;
  double sign;

  template <class N>
  N operator()(const N& x, const N& y, const N& z) const {
    typename N::Real values[N::lanes] = {};
    for (int lane = 0; lane < N::lanes; ++lane) {
      const double r[3] = {sign * x[lane], sign * y[lane], sign * z[lane]};
      if (r[0] == 0 && r[1] == 0 && r[2] == 0) continue;
      double value = 0;
      KernelAccess::evaluate(*kernel, &r[0], &r[1], &r[2], 1, &value);
      values[lane] = static_cast<typename N::Real>(value);
    }
    return N::load(values);
  }
};

/// What a charge at distance zero adds to a potential: [target component][source component]. A
/// kernel that refuses that distance is singular.
std::vector<double> values_at_zero(const Kernel& kernel) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  std::vector<double> values(shape.entries());
  if (const std::optional<double> given = kernel.traits().at_zero) {
    for (int c = 0; c < std::min(shape.sources, shape.targets); ++c) {
      values[c * shape.sources + c] = *given;
    }
    return values;
  }
  const double zero = 0;
  try {
    KernelAccess::evaluate(kernel, &zero, &zero, &zero, 1, values.data());
  } catch (const Error&) {
    std::ranges::fill(values, 0);
  }
  return values;
}

/// Of one right-hand side.
struct Widths {
  int inputs, outputs;
};

Widths widths_of(const Kernel& kernel, const DirectShape& shape) {
  const KernelShape& k = KernelAccess::shape(kernel);
  return {(shape.transposed ? k.targets : k.sources) * shape.inputs(),
          (shape.transposed ? k.sources : k.targets) * shape.outputs()};
}

/// What runs the jobs of one shape and precision.
struct Routine {
  std::vector<Limit> limits;
  Direct code;
};

/// Some targets of a job with a list, on the CPU. Each is a job of its own, with the target at 0.
template <class Mode>
void add_listed_targets(const Routine& routine, const DirectJob& job, Widths widths,
                        std::int64_t first, std::int64_t end) {
  using Real = typename Mode::Real;
  const int inputs = widths.inputs * job.shape.nrhs;
  const int vector_bytes = widest_vectors();
  const Real origin[3] = {};
  std::vector<Real> points, charges;
  SourceRun run{};
  DirectJob one{};
  one.precision = sizeof(Real) == sizeof(double) ? Precision::full : Precision::single;
  one.shape = job.shape;
  one.targets = origin;
  one.runs = &run;
  one.fields = job.fields;
  one.add = true;
  const auto gather = [&](std::int64_t source, const auto& r, bool /*apart*/, Real factor) {
    for (const auto& gap : r) points.push_back(-gap.raw);
    const Real* const given = static_cast<const Real*>(job.charges) + source * inputs;
    for (int i = 0; i < inputs; ++i) charges.push_back(factor * given[i]);
  };
  for (auto target = static_cast<std::int32_t>(first); target < end; ++target) {
    points.clear();
    charges.clear();
    for_each_listed<Mode>(job, target, gather);
    if (points.empty()) continue;
    run.end = static_cast<std::int32_t>(points.size() / 3);
    one.sources = points.data();
    one.charges = charges.data();
    routine.code.on_cpu(one, {0, 1, 0, 1, target}, routine.limits, vector_bytes);
  }
}

}  // namespace

class NearField::Routines {
 public:
  Routines(Device on, Kernel of)
      : device(std::move(on)),
        kernel(std::move(of)),
        formula(KernelAccess::shape(kernel).formula.get()) {}

  const Routine& find(DirectShape shape, Precision precision, bool listed = false) {
    const KernelShape& k = KernelAccess::shape(kernel);
    if (k.is_reciprocal && !k.is_complex) shape.transposed = false;
    const std::scoped_lock lock(mutex_);
    const Key key{shape, precision, listed};
    if (!known_.contains(key)) known_[key] = make(shape, precision, listed);
    return known_.at(key);
  }

  /// The code that a compiler has made before this program ran, if any: for a callable, a functor,
  /// or one of the library's own formulas.
  [[nodiscard]] Direct compiled(const DirectShape& shape, Precision precision) const {
    if (formula == nullptr) {
      const FunctorPair<Callback> pair{{&kernel, shape.transposed ? -1.0 : 1.0}};
      const auto call = [pair](const DirectJob& job, const TargetGroup& group, Limits limits, int) {
        with_mode(job, [&]<class Mode>(Mode) { sum_group<Mode, 16>(pair, job, group, limits); });
      };
      return {call, {}};
    }
    const auto& own = KernelAccess::shape(kernel).code;
    if (own && shape == DirectShape{}) return *own;
    Direct code;
    if (shape.nrhs > 1 || shape.dipoles || shape.derivatives > 1) return code;
    const Program& program = formula->program(shape, precision, !formula->is_as_written());
    const std::string source = pair_source(program);
    find_cpu_code(source, program.constants, code);
#if FARFOLD_WITH_CUDA
    find_cuda_code(source, program.constants, code);
#endif
    return code;
  }

  bool is_interpreted(const DirectShape& shape) {
    if (device.is_cuda()) return false;
    const std::scoped_lock lock(mutex_);
    if (!interpreted_.contains(shape))
      interpreted_[shape] = !compiled(shape, Precision::full).on_cpu;
    return interpreted_.at(shape);
  }

  const Device device;
  const Kernel kernel;
  const Symbolic* const formula;  ///< null for a plain callable

 private:
  using Key = std::tuple<DirectShape, Precision, bool>;

  [[nodiscard]] Routine make(const DirectShape& shape, Precision precision,
                             [[maybe_unused]] bool listed) const {
    check(shape);
    Routine routine{limits(shape), compiled(shape, precision)};
    Direct& code = routine.code;
    if (device.is_cuda() ? code.on_cuda != nullptr : code.on_cpu != nullptr) return routine;
    const Program* const program = &formula->program(shape, precision);
    code.on_cpu = [program](const auto&... arguments) { interpret_group(*program, arguments...); };
#if FARFOLD_WITH_CUDA
    if (device.is_cuda())
      code.on_cuda = load_pair(device, *program, routine.limits, precision, listed);
#endif
    return routine;
  }

  void check(const DirectShape& shape) const {
    const std::string& name = kernel.traits().name;
    if (formula == nullptr && (shape.derivatives != 0 || shape.dipoles)) {
      fail(ErrorCode::unsupported, "kernel '", name,
           "' is a plain callable, which has no gradient, Hessian or dipoles: make it with "
           "make_kernel, or trace it");
    }
    const int most = formula == nullptr ? 1 : max_inputs / widths_of(kernel, shape).inputs;
    if (shape.nrhs > most) {
      fail(ErrorCode::unsupported, "kernel '", name, "' takes at most ", most,
           " right-hand sides in one direct interaction, not ", shape.nrhs);
    }
  }

  [[nodiscard]] std::vector<Limit> limits(const DirectShape& shape) const {
    std::vector<Limit> one;
    if (KernelAccess::shape(kernel).omits_zero) return one;
    if (formula != nullptr) one = formula->limits(shape);
    const std::vector<double> values = values_at_zero(kernel);
    const int sources = KernelAccess::shape(kernel).sources;
    for (int e = 0; e < std::ssize(values); ++e) {
      if (values[e] == 0 && !kernel.traits().at_zero) continue;
      const int output = (shape.transposed ? e % sources : e / sources) * shape.outputs();
      const int input = (shape.transposed ? e / sources : e % sources) * shape.inputs();
      std::erase_if(one,
                    [&](Limit limit) { return limit.output == output && limit.input == input; });
      if (values[e] != 0) one.push_back({output, input, values[e]});
    }
    const Widths widths = widths_of(kernel, shape);
    std::vector<Limit> all;
    for (int rhs = 0; rhs < shape.nrhs; ++rhs) {
      for (const auto& [output, input, value] : one) {
        all.push_back({rhs * widths.outputs + output, rhs * widths.inputs + input, value});
      }
    }
    return all;
  }

  InterruptibleMutex mutex_;
  std::map<Key, Routine> known_;
  std::map<DirectShape, bool> interpreted_;
};

NearField::NearField(const Device& device, const Kernel& kernel)
    : routines_(std::make_shared<Routines>(device, kernel)) {
  const KernelTraits& traits = kernel.traits();
  if (device.is_cuda() && routines_->formula == nullptr) {
    fail(ErrorCode::unsupported, "kernel '", traits.name,
         "' is a plain callable, which cannot run on ", device.name(),
         ": make it with make_kernel, or trace it");
  }
  if (!std::isfinite(traits.at_zero.value_or(0))) {
    fail(ErrorCode::invalid_argument, "at_zero of kernel '", traits.name, "' is ", *traits.at_zero,
         ", but must be finite");
  }
}

void NearField::require(const DirectShape& shape, Precision precision) const {
  routines_->find(shape, precision);
}

Limits NearField::limits(const DirectShape& shape, Precision precision) const {
  const Limits all = routines_->find(shape, precision).limits;
  return all.first(all.size() / shape.nrhs);
}

int NearField::most_rhs(const DirectShape& shape) const {
  if (routines_->formula == nullptr) return 1;
  const auto [inputs, outputs] = widths_of(routines_->kernel, shape);
  int nrhs = max_rhs;
  while (nrhs > 1 && std::int64_t{nrhs} * std::max(inputs, outputs) > most_batched_values)
    nrhs /= 2;
  return nrhs;
}

bool NearField::batch_pays(const DirectShape& shape, Precision precision) const {
  if (!routines_->is_interpreted(shape)) return true;
  DirectShape one = shape;
  one.nrhs = 1;
  // In double the root, which a batch shares, weighs more than `pair_cost` has it.
  const double allowance = precision == Precision::full ? 1.4 : 1;
  return pair_cost(shape) < allowance * shape.nrhs * pair_cost(one);
}

double NearField::pair_cost(const DirectShape& shape) const {
  // In multiply-adds, with those that find the distance.
  constexpr double distance = 6;
  constexpr double laplace = 12;
  constexpr double interpreter = 2.5;
  const Symbolic* const formula = routines_->formula;
  if (formula == nullptr) return interpreter * interpreter;
  return (routines_->is_interpreted(shape) ? interpreter : 1) *
         (distance + formula->program(shape, Precision::full).cost()) / laplace;
}

void NearField::run(const DirectJob& job, [[maybe_unused]] Stream stream) const {
  if (job.group_count == 0) return;
#if FARFOLD_WITH_CUDA
  if (routines_->device.is_cuda()) {
    const Routine& routine = routines_->find(job.shape, job.precision, job.has_list());
    return check_cuda(static_cast<cudaError_t>(routine.code.on_cuda(job, routine.limits, stream)),
                      "launching the direct interaction");
  }
#endif
  run_on_vectors(job, widest_vectors());
}

void NearField::add_listed(DirectJob job, Stream stream) const {
  if (routines_->device.is_cuda()) {
    job.group_count = ceil_div(job.list.targets, warp_lanes);
    return run(job, stream);
  }
  constexpr std::int64_t a_task = 256;
  const Routine& routine = routines_->find(job.shape, job.precision);
  const Widths widths = widths_of(routines_->kernel, job.shape);
  parallel_for(static_cast<int>(ceil_div(job.list.targets, a_task)), [&](int task) {
    const std::int64_t end = std::min<std::int64_t>((task + 1) * a_task, job.list.targets);
    with_mode(job, [&]<class Mode>(Mode) {
      add_listed_targets<Mode>(routine, job, widths, task * a_task, end);
    });
  });
}

void NearField::run_on_vectors(const DirectJob& job, int vector_bytes) const {
  const Routine& routine = routines_->find(job.shape, job.precision);
  parallel_for(job.group_count, [&](int index) {
    const TargetGroup& group = job.groups[index];
    std::int64_t sources = 0;
    for (const SourceRun run : std::span(job.runs + group.first_run, group.runs)) {
      sources += run.end - run.begin;
    }
    if (sources <= many_sources)
      return routine.code.on_cpu(job, group, routine.limits, vector_bytes);
    const double work = pair_cost(job.shape) * static_cast<double>(sources);
    const auto step = static_cast<std::int32_t>(std::ceil(work_a_piece / work));
    for (std::int32_t done = 0; done < group.targets; done += step) {
      check_interrupt();
      routine.code.on_cpu(job,
                          {group.first_target + done, std::min(step, group.targets - done),
                           group.first_run, group.runs, group.first_output + done},
                          routine.limits, vector_bytes);
    }
  });
}

}  // namespace farfold::detail
