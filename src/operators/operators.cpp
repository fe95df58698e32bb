#include "farfold/operators.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "operators/chebyshev.hpp"
#include "operators/compress.hpp"
#include "operators/dense.hpp"
#include "operators/table.hpp"
#include "operators/waves.hpp"
#include "physics/evaluate.hpp"
#include "physics/traits.hpp"

namespace farfold {
namespace {

using detail::fail;

/// Rounding in double leaves errors of a few times 1e-15 even at full rank.
constexpr double min_tolerance = 1e-14;

void check_options(const OperatorOptions& options) {
  detail::check_order(options.order);
  if (std::isnan(options.tolerance) || options.tolerance <= 0 || options.tolerance >= 1) {
    fail(ErrorCode::invalid_argument, "tolerance is ", options.tolerance,
         ", but must lie between 0 and 1");
  }
  if (options.tolerance < min_tolerance) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", options.tolerance,
         ", but double precision gives no less than ", min_tolerance);
  }
}

void check_kernel(const Kernel& kernel, double root_width) {
  if (!std::isfinite(root_width) || root_width <= 0) {
    fail(ErrorCode::invalid_argument, "root_width is ", root_width,
         ", but must be finite and positive");
  }
  if (const double degree = kernel.traits().homogeneity.value_or(0); !std::isfinite(degree)) {
    fail(ErrorCode::invalid_argument, "the homogeneity of kernel '", kernel.traits().name, "' is ",
         degree, ", but must be finite");
  }
}

/// What is built for one cell width. A build that throws leaves its member empty, to be tried
/// again.
struct WidthCache {
  detail::InterruptibleMutex set_mutex;
  std::map<int, detail::LevelOperators> compressed;  ///< [guard bits]
  detail::LargeArray<double> matrices;               ///< as `CompressedOperators` lays them out
  std::array<detail::Sketch, 2> sketches;            ///< [transposed]

  struct Dense {
    double factor = 0;
    std::weak_ptr<const void> matrices;
  };
  /// The size of a value, the device and its allocator, which a live array keeps alive.
  using DenseKey = std::tuple<std::size_t, int, const Allocator*>;
  detail::InterruptibleMutex dense_mutex;
  std::map<DenseKey, Dense> dense;
};

}  // namespace

struct Operators::State {
  State(Kernel function, double width, OperatorOptions choices)
      : kernel(std::move(function)), root_width(width), options(choices) {}

  template <class Real>
  static Operators from_matrices(ArrayView<const Real> matrices, ArrayView<const Offset> offsets,
                                 ArrayView<const double> factors, OperatorOptions options) {
    return detail::guarded("the operators", [&] {
      check_options(options);
      detail::Table table(matrices, offsets, factors, options);
      KernelTraits traits{.name = "from_matrices"};
      for (int axis = 0; table.odd_axes && axis < 3; ++axis) {
        traits.parity[axis] = (*table.odd_axes & 4 >> axis) != 0 ? Parity::odd : Parity::even;
      }
      const auto refuse = [](double, double, double) -> double {
        fail(ErrorCode::unsupported, "operators from matrices have no kernel to evaluate");
      };
      Operators operators(Kernel(refuse, std::move(traits)), 1, options);
      operators.state_->root_width = 0;
      operators.state_->table = std::move(table);
      return operators;
    });
  }

  void check(int level) const {
    if (level < 0 || level > max_level) {
      fail(ErrorCode::invalid_argument, "level is ", level, ", but must be from 0 to ", max_level);
    }
    if (table) {
      if (level < std::ssize(table->factors)) return;
      fail(ErrorCode::invalid_argument, "factors has ", table->factors.size(),
           " entries, so there is none for level ", level);
    }
    if (!std::isnormal(width(level)) || !std::isfinite(4 * width(level))) {
      fail(ErrorCode::invalid_argument, "root_width is ", root_width, ", so distances at level ",
           level, " are beyond the range of a double");
    }
    if (checked[level]) return;
    detail::check_traits(kernel, width(level), options.tolerance);
    if (!tuning) detail::check_wavelengths(kernel, width(level), options.tolerance);
    checked[level] = true;
  }

  [[nodiscard]] bool has_one_set() const { return table || kernel.traits().homogeneity; }
  [[nodiscard]] double width(int level) const { return std::ldexp(root_width, -level); }
  /// A homogeneous kernel is built at width 1, where nothing overflows, for all levels.
  [[nodiscard]] double build_width(int level) const { return has_one_set() ? 1 : width(level); }
  WidthCache& cache(int level) { return caches[has_one_set() ? 0 : level]; }

  [[nodiscard]] std::unique_ptr<detail::Assembler> assembler(double cell_width,
                                                             bool transposed = false) const {
    if (table) return table->assembler(transposed);
    return std::make_unique<detail::KernelAssembler>(kernel, options.order, cell_width, transposed);
  }

  [[nodiscard]] detail::LevelOperators compress(double cell_width, double tolerance) const {
    using detail::ChargeModel;
    const detail::KernelShape& shape = detail::KernelAccess::shape(kernel);
    const bool sides_alike = !table && (shape.entries() == 1 || shape.is_reciprocal);
    const detail::OperatorTuning tuned = tuning.value_or(detail::OperatorTuning{});
    if (tuned.tolerance) tolerance = tuned.tolerance(cell_width);
    const bool mirrors_apply = detail::odd_axes(kernel.traits()).has_value();
    const auto make = [&](bool transposed) -> std::unique_ptr<detail::Assembler> {
      if (table) return table->assembler(transposed);
      auto made =
          std::make_unique<detail::KernelAssembler>(kernel, options.order, cell_width, transposed);
      if (tolerance < 1) made->tabulate(mirrors_apply);
      return made;
    };
    return detail::compress(
        {.operators = *make(false),
         .transposed = sides_alike ? nullptr : make(true).get(),
         .multipoles = table ? ChargeModel::white(options.order) : ChargeModel(options.order),
         .mirrors_apply = mirrors_apply,
         .tolerance = tolerance,
         .rank = tuned.rank,
         .planar = tuned.planar});
  }

  /// Takes the factor of what was built to the level's.
  [[nodiscard]] double level_factor(int level, double built) const {
    const double degree = kernel.traits().homogeneity.value_or(0);
    const double factor = built * (table ? table->factors[level] : std::pow(width(level), degree));
    if (!std::isfinite(factor)) {
      fail(ErrorCode::not_finite, "kernel '", kernel.traits().name, "' overflows at level ", level);
    }
    return factor;
  }

  Kernel kernel;
  double root_width;
  OperatorOptions options;
  std::optional<detail::Table> table;  ///< takes the place of the kernel's values
  mutable std::array<std::atomic<bool>, max_level + 1> checked{};  ///< [level]
  std::optional<detail::OperatorTuning> tuning;
  std::array<WidthCache, max_level + 1> caches;
};

Operators::Operators(Kernel kernel, double root_width, OperatorOptions options) {
  detail::guarded("the operators", [&] {
    check_kernel(kernel, root_width);
    check_options(options);
    state_ = std::make_shared<State>(std::move(kernel), root_width, options);
  });
}

Operators Operators::from_matrices(ArrayView<const double> matrices,
                                   ArrayView<const Offset> offsets, ArrayView<const double> factors,
                                   OperatorOptions options) {
  return State::from_matrices(matrices, offsets, factors, options);
}

Operators Operators::from_matrices(ArrayView<const float> matrices, ArrayView<const Offset> offsets,
                                   ArrayView<const double> factors, OperatorOptions options) {
  return State::from_matrices(matrices, offsets, factors, options);
}

const Kernel& Operators::kernel() const noexcept { return state_->kernel; }
double Operators::root_width() const noexcept { return state_->root_width; }
int Operators::order() const noexcept { return state_->options.order; }
double Operators::tolerance() const noexcept { return state_->options.tolerance; }
int Operators::nodes() const noexcept { return order() * order() * order(); }

int Operators::multipole_size() const noexcept {
  return nodes() * detail::KernelAccess::shape(kernel()).sources;
}

int Operators::local_size() const noexcept {
  return nodes() * detail::KernelAccess::shape(kernel()).targets;
}

std::vector<double> Operators::matrix(int level, Offset offset) const {
  return detail::guarded("an operator", [&] {
    if (offset_index(offset) < 0) {
      fail(ErrorCode::invalid_argument, "offset is (", offset.x, ", ", offset.y, ", ", offset.z,
           "), but its largest component must be 2 or 3 in size");
    }
    state_->check(level);
    std::vector<double> entries = assemble_matrix(*state_->assembler(state_->width(level)), offset);
    if (const auto& table = state_->table) {
      for (double& entry : entries) entry *= table->factors[level];
    }
    return entries;
  });
}

template <std::floating_point Real>
DenseOperators<Real> Operators::dense(int level, const Device& device) const {
  return detail::guarded("the dense operators", [&] {
    state_->check(level);
    WidthCache& cache = state_->cache(level);
    const std::scoped_lock lock(cache.dense_mutex);
    std::erase_if(cache.dense, [](const auto& entry) { return entry.second.matrices.expired(); });
    WidthCache::Dense& entry =
        cache.dense[{sizeof(Real), device.index(), device.allocator().get()}];
    DenseOperators<Real> result{multipole_size(), local_size(), entry.factor,
                                std::static_pointer_cast<const Real>(entry.matrices.lock())};
    if (!result.matrices) {
      result = detail::assemble_dense<Real>(*state_->assembler(state_->build_width(level)), device);
      entry = {result.factor, result.matrices};
    }
    result.factor = state_->level_factor(level, result.factor);
    return result;
  });
}

template DenseOperators<float> Operators::dense(int, const Device&) const;
template DenseOperators<double> Operators::dense(int, const Device&) const;

CompressedOperators Operators::compressed(int level) const {
  return detail::guarded("the compressed operators", [&] {
    const auto [set, factor] = detail::OperatorsAccess::level(*this, level);
    WidthCache& cache = state_->cache(level);
    const std::scoped_lock lock(cache.set_mutex);
    if (cache.matrices.empty()) cache.matrices = unfolded(*set, set->rank);
    const auto leading = [rank = set->rank](const detail::Basis& basis) {
      return std::span(basis.vectors).first(static_cast<std::size_t>(rank) * basis.space.size());
    };
    return CompressedOperators{set->rank, factor, leading(set->source), cache.matrices,
                               leading(set->target)};
  });
}

bool detail::OperatorsAccess::has_one_set(const Operators& operators) {
  return operators.state_->has_one_set();
}

bool detail::OperatorsAccess::is_interleaved(const Operators& operators) {
  const auto& tuning = operators.state_->tuning;
  return operators.kernel().is_complex() && !(tuning && tuning->planar);
}

void detail::OperatorsAccess::tune(Operators& operators, OperatorTuning tuning) {
  operators.state_->tuning = std::move(tuning);
}

bool detail::OperatorsAccess::is_tuned(const Operators& operators) {
  return operators.state_->tuning.has_value();
}

detail::Memo<std::shared_ptr<const void>>* detail::OperatorsAccess::on_device(
    const Operators& operators) {
  const auto& tuning = operators.state_->tuning;
  return tuning ? tuning->on_device.get() : nullptr;
}

std::size_t detail::OperatorsAccess::bytes(const Operators& operators) {
  std::size_t values = 0;
  for (const WidthCache& cache : operators.state_->caches) {
    for (const auto& [guard_bits, level] : cache.compressed) {
      if (const OperatorSet* set = level.set.get()) {
        values += set->stored.size() + set->source.vectors.size() + set->target.vectors.size();
      }
    }
  }
  return sizeof(Operators::State) + values * sizeof(double);
}

detail::LevelOperators detail::OperatorsAccess::level(const Operators& operators, int level,
                                                      int guard_bits) {
  return guarded("the compressed operators", [&] {
    Operators::State& state = *operators.state_;
    state.check(level);
    WidthCache& cache = state.cache(level);
    const std::scoped_lock lock(cache.set_mutex);
    if (state.tuning) guard_bits = 0;
    LevelOperators& built = cache.compressed[guard_bits];
    if (!built.set) {
      built = state.compress(state.build_width(level),
                             std::ldexp(state.options.tolerance, -guard_bits));
    }
    return LevelOperators{built.set, state.level_factor(level, built.factor)};
  });
}

detail::Sketch detail::OperatorsAccess::sketch(const Operators& operators, int level,
                                               bool transposed) {
  return guarded("the sketch of the operators", [&] {
    Operators::State& state = *operators.state_;
    state.check(level);
    WidthCache& cache = state.cache(level);
    const std::scoped_lock lock(cache.set_mutex);
    Sketch& built = cache.sketches[transposed ? 1 : 0];
    if (!built.values) built = make_sketch(*state.assembler(state.build_width(level), transposed));
    return Sketch{built.values, state.level_factor(level, built.factor)};
  });
}

}  // namespace farfold
