#include "farfold/operators.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "operators/chebyshev.hpp"
#include "operators/compress.hpp"
#include "operators/dense.hpp"
#include "operators/operator_set.hpp"
#include "physics/traits.hpp"

namespace farfold {
namespace {

using detail::fail;

/// Rounding in double leaves errors of a few times 1e-15 even at full rank.
constexpr double min_tolerance = 1e-14;

void check_arguments(const Kernel& kernel, double root_width, const OperatorOptions& options) {
  if (!std::isfinite(root_width) || root_width <= 0) {
    fail(ErrorCode::invalid_argument, "root_width is ", root_width,
         ", but must be finite and positive");
  }
  detail::check_order(options.order);
  if (std::isnan(options.tolerance) || options.tolerance <= 0 || options.tolerance >= 1) {
    fail(ErrorCode::invalid_argument, "tolerance is ", options.tolerance,
         ", but must lie between 0 and 1");
  }
  if (options.tolerance < min_tolerance) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", options.tolerance,
         ", but double precision gives no less than ", min_tolerance);
  }
  if (const double degree = kernel.traits().homogeneity.value_or(0); !std::isfinite(degree)) {
    fail(ErrorCode::invalid_argument, "the homogeneity of kernel '", kernel.traits().name, "' is ",
         degree, ", but must be finite");
  }
}

/// The leading `rank` modes of a set, packed as `CompressedOperators` lays them out.
std::vector<double> pack_matrices(const detail::OperatorSet& set) {
  const std::ptrdiff_t modes = set.modes;
  const std::ptrdiff_t rank = set.rank;
  std::vector<double> packed(offset_count * rank * rank);
  for (int index = 0; index < offset_count; ++index) {
    detail::copy_rows({set.matrices.data() + index * modes * modes, set.rank, set.rank, modes},
                      packed.data() + index * rank * rank, rank);
  }
  return packed;
}

/// What is built for one cell width. A build that throws leaves its member empty, to be tried
/// again.
struct WidthCache {
  std::mutex set_mutex;
  detail::LevelOperators compressed;
  detail::LevelOperators careful;
  std::vector<double> packed_matrices;

  struct Dense {
    double factor = 0;
    std::weak_ptr<const void> matrices;
  };
  /// The size of a value, the device and its allocator, which a live array keeps alive.
  using DenseKey = std::tuple<std::size_t, int, const Allocator*>;
  std::mutex dense_mutex;
  std::map<DenseKey, Dense> dense;
};

}  // namespace

struct Operators::State {
  State(Kernel function, double width, OperatorOptions choices)
      : kernel(std::move(function)), root_width(width), options(choices) {}

  [[nodiscard]] double width(int level) const { return std::ldexp(root_width, -level); }

  /// A homogeneous kernel is built at width 1, where nothing overflows, for all levels.
  [[nodiscard]] double build_width(int level) const {
    return kernel.traits().homogeneity ? 1 : width(level);
  }

  /// Checks the level, and the kernel's traits at it.
  void check(int level) const {
    if (level < 0 || level > max_level) {
      fail(ErrorCode::invalid_argument, "level is ", level, ", but must be from 0 to ", max_level);
    }
    if (!std::isnormal(width(level)) || !std::isfinite(4 * width(level))) {
      fail(ErrorCode::invalid_argument, "root_width is ", root_width, ", so distances at level ",
           level, " are beyond the range of a double");
    }
    detail::check_traits(kernel, width(level), options.tolerance);
  }

  WidthCache& cache(int level) { return caches[kernel.traits().homogeneity ? 0 : level]; }

  /// Takes a factor from the build width to the level's.
  [[nodiscard]] double level_factor(int level, double built) const {
    const double factor = built * std::pow(width(level), kernel.traits().homogeneity.value_or(0));
    if (!std::isfinite(factor)) {
      fail(ErrorCode::not_finite, "kernel '", kernel.traits().name, "' overflows at level ", level,
           ", where r is near ", width(level));
    }
    return factor;
  }

  Kernel kernel;
  double root_width;
  OperatorOptions options;
  std::optional<detail::OperatorTuning> tuning;
  std::array<WidthCache, max_level + 1> caches;
};

Operators::Operators(Kernel kernel, double root_width, OperatorOptions options) {
  detail::guarded("the operators", [&] {
    check_arguments(kernel, root_width, options);
    state_ = std::make_shared<State>(std::move(kernel), root_width, options);
  });
}

const Kernel& Operators::kernel() const noexcept { return state_->kernel; }
double Operators::root_width() const noexcept { return state_->root_width; }
int Operators::order() const noexcept { return state_->options.order; }
double Operators::tolerance() const noexcept { return state_->options.tolerance; }
int Operators::nodes() const noexcept { return order() * order() * order(); }

std::vector<double> Operators::matrix(int level, Offset offset) const {
  return detail::guarded("an operator", [&] {
    if (offset_index(offset) < 0) {
      fail(ErrorCode::invalid_argument, "offset is (", offset.x, ", ", offset.y, ", ", offset.z,
           "), but its largest component must be 2 or 3 in size");
    }
    state_->check(level);
    return detail::assemble_matrix({kernel(), order(), state_->width(level)}, offset);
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
    DenseOperators<Real> result{nodes(), entry.factor,
                                std::static_pointer_cast<const Real>(entry.matrices.lock())};
    if (!result.matrices) {
      result =
          detail::assemble_dense<Real>({kernel(), order(), state_->build_width(level)}, device);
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
    const bool whole = set->rank == set->modes;
    if (!whole && cache.packed_matrices.empty()) cache.packed_matrices = pack_matrices(*set);
    const std::size_t basis_size = static_cast<std::size_t>(set->rank) * set->nodes;
    return CompressedOperators{set->rank, factor, std::span(set->source_basis).first(basis_size),
                               whole ? set->matrices : cache.packed_matrices,
                               std::span(set->target_basis).first(basis_size)};
  });
}

void detail::OperatorsAccess::tune(Operators& operators, OperatorTuning tuning) {
  operators.state_->tuning = std::move(tuning);
}

detail::LevelOperators detail::OperatorsAccess::level(const Operators& operators, int level,
                                                      bool careful) {
  return guarded("the compressed operators", [&] {
    Operators::State& state = *operators.state_;
    state.check(level);
    WidthCache& cache = state.cache(level);
    const std::scoped_lock lock(cache.set_mutex);
    careful = careful && !state.tuning;
    LevelOperators& built = careful ? cache.careful : cache.compressed;
    if (!built.set) {
      const double width = state.build_width(level);
      const OperatorTuning tuning = state.tuning.value_or(OperatorTuning{});
      OperatorOptions options = state.options;
      if (careful) options.tolerance /= 2;
      if (tuning.tolerance) options.tolerance = tuning.tolerance(width);
      built = compress(state.kernel, width, options, tuning.rank);
    }
    return LevelOperators{built.set, state.level_factor(level, built.factor)};
  });
}

}  // namespace farfold
