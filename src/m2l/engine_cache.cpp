#include "m2l/engine_cache.hpp"

#include <algorithm>
#include <string>

#include "core/buffer.hpp"
#include "core/fail.hpp"
#include "m2l/dense/gemv.hpp"
#include "m2l/dense/gemv_batched.hpp"
#include "m2l/dense/reference.hpp"
#include "m2l/lattice_pass.hpp"
#include "operators/parallel.hpp"
#include "operators/symmetrise.hpp"

#if FARFOLD_WITH_CUDA
#include "m2l/dense/staged_reference.hpp"
#endif

namespace farfold::detail {
namespace {

bool is_compressed(Method method) {
  return method == Method::automatic || method == Method::gemm || method == Method::folded;
}

template <class Real>
Engine<Real> make_compressed_engine(const CompressedRequest& request) {
#if FARFOLD_WITH_CUDA
  if (request.device.is_cuda()) return make_cuda_compressed_engine<Real>(request);
#endif
  return make_cpu_compressed_engine<Real>(request);
}

/// `operators` are on the host, whatever the device of the lists.
template <class Real>
Engine<Real> make_reference_engine(const DenseOperators<double>& operators) {
  const auto bind = [operators](const LevelRun& run,
                                [[maybe_unused]] Stream stream) -> std::unique_ptr<Pass<Real>> {
#if FARFOLD_WITH_CUDA
    if (run.interactions.device().is_cuda()) {
      return std::make_unique<StagedReferencePass<Real>>(operators, run, stream);
    }
#endif
    return std::make_unique<ReferencePass<Real>>(operators, run);
  };
  return {operators.multipole_size, operators.multipole_size, bind};
}

/// For either method that calls BLAS.
template <class Bound, class Real, class Matrices>
Engine<Real> make_blas_engine(int rank, Matrices matrices, std::shared_ptr<Blas<Real>> blas) {
  const auto kept = std::make_shared<const Matrices>(std::move(matrices));
  return {rank, rank, [kept, blas = std::move(blas)](const LevelRun& run, Stream stream) {
            return std::make_unique<Bound>(*kept, *blas, run, stream);
          }};
}

template <class Real>
DenseOperators<Real> directed(DenseOperators<Real> operators, Sense sense, const Device& device,
                              Stream stream) {
  if (sense == Sense::forward) return operators;
  std::swap(operators.multipole_size, operators.local_size);
  const std::int64_t rows = std::int64_t{offset_count} * operators.multipole_size;
  const auto buffer = std::make_shared<Buffer<Real>>(device, rows * operators.local_size,
                                                     "the transposed operators");
  const TransposeOperators<Real> step{operators.matrices.get(), operators.multipole_size,
                                      operators.local_size, buffer->data()};
  for_each_row(device, rows, step, stream);
  synchronize(device, stream);
  operators.matrices = std::shared_ptr<const Real>(buffer, buffer->data());
  return operators;
}

}  // namespace

template <class Real>
void EngineCache<Real>::check_request() const {
  // Rounding in float leaves every method an error of a few times 1e-7.
  constexpr double min_float_tolerance = 1e-6;
  if (options_.method < Method::automatic || options_.method > Method::folded) {
    fail(ErrorCode::invalid_argument, "method is ", static_cast<int>(options_.method),
         ", which is not a Method");
  }
  if (std::same_as<Real, float> && operators_.tolerance() < min_float_tolerance) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", operators_.tolerance(),
         ", but float gives no less than ", min_float_tolerance, ": use double");
  }
}

template <class Real>
void EngineCache<Real>::require_room(int levels, Sense sense) const {
  const Method method = refinement(sense).dense.value_or(options_.method);
  const int sets = OperatorsAccess::has_one_set(operators_) ? std::min(levels, 1) : levels;
  const double entries =
      static_cast<double>(sets) * operators_.multipole_size() * operators_.local_size();
  const std::string what = "the operators of method " + std::string(to_string(method)) +
                           " at order " + std::to_string(operators_.order());
  if (method == Method::reference) {
    require_capacity(Device::cpu(), entries * offset_count * sizeof(double), what);
  } else if (method == Method::gemv) {
    require_capacity(device_, entries * (offset_count + 8 * slot_count) * sizeof(Real), what);
  } else if (method == Method::gemv_batched) {
    require_capacity(device_, entries * offset_count * sizeof(Real), what);
  }
}

template <class Real>
void EngineCache<Real>::guess(std::int64_t pairs) {
  if (guessed_ || pairs == 0) return;
  guessed_ = true;
  for (const Sense sense : {Sense::forward, Sense::transposed}) {
    refinements_[static_cast<int>(sense)] = first_guess(pairs, sense, options_.reduced_precision);
  }
}

template <class Real>
void EngineCache<Real>::refine(Sense sense, const Refinement& refinement) {
  refinements_[static_cast<int>(sense)] = refinement;
  if (senses_share_operators()) refinements_.fill(refinement);
}

template <class Real>
bool EngineCache<Real>::compresses(Sense sense) const noexcept {
  return is_compressed(options_.method) && !refinement(sense).dense;
}

template <class Real>
bool EngineCache<Real>::needs_check() const {
  return is_compressed(options_.method) && !OperatorsAccess::is_tuned(operators_);
}

template <class Real>
std::pair<const double*, double> EngineCache<Real>::sketch(int level, Sense sense, Stream stream) {
  const auto [values, factor] =
      OperatorsAccess::sketch(operators_, level, sense == Sense::transposed);
  if (!device_.is_cuda()) return {values->data(), factor};
  auto& copy = sketches_[values->data()];
  if (!copy) {
    copy = std::make_shared<const Buffer<double>>(device_, std::span(*values),
                                                  "the sketch of the operators", stream);
  }
  return {copy->data(), factor};
}

// One level has too little work at a time for many threads.
template <class Real>
void EngineCache<Real>::prepare(std::span<const LevelReport> levels, Sense sense) const {
  constexpr int least_threads = 8;
  constexpr std::size_t most_levels = 6;  // at once, each with its temporary arrays
  if (!engines_.empty() || !compresses(sense) || OperatorsAccess::has_one_set(operators_) ||
      omp_get_max_threads() < least_threads) {
    return;
  }
  const auto tasks = static_cast<int>(std::min(levels.size(), most_levels));
  parallel_for(tasks, [&](int task) {
    for (std::size_t i = task; i < levels.size(); i += tasks) {
      OperatorsAccess::level(operators_, levels[i].level, refinement(sense).guard_bits);
    }
  });
}

template <class Real>
LevelEngine<Real> EngineCache<Real>::get(int level, Method method, Sense sense, Stream stream) {
  const auto find_or_make = [&](const Key& key, double factor, auto make) -> LevelEngine<Real> {
    if (factor == 0) return {};
    auto& engine = engines_[key];
    const auto name = [&](const auto& matrices, auto... rest) {
      return key_of('E', matrices.get(), rest..., sizeof(Real), symmetry_);
    };
    if (!engine) engine = shared_on_device(operators_, std::apply(name, key), make);
    return {engine.get(), factor};
  };
  if (method == Method::reference) {
    const Device host = device_.is_cuda() ? Device::cpu() : device_;
    const auto dense = operators_.dense<double>(level, host);
    return find_or_make({dense.matrices, method, sense, false}, dense.factor, [&] {
      return make_reference_engine<Real>(directed(dense, sense, host, stream));
    });
  }
  if (method == Method::gemv || method == Method::gemv_batched) {
    const auto dense = operators_.dense<Real>(level, device_);
    return find_or_make({dense.matrices, method, sense, false}, dense.factor, [&] {
      const auto matrices = directed(dense, sense, device_, stream);
      const int rank = matrices.multipole_size;
      if (!blas_) blas_ = make_blas<Real>(device_);
      return method == Method::gemv
                 ? make_blas_engine<GemvPass<Real>>(rank, Stacks(device_, matrices, stream), blas_)
                 : make_blas_engine<GemvBatchedPass<Real>>(rank, matrices, blas_);
    });
  }
  const LevelOperators compressed =
      OperatorsAccess::level(operators_, level, refinement(sense).guard_bits);
  const bool reduced = options_.reduced_precision && !refinement(sense).full_precision;
  if (compressed.set->rank == 0) return {};
  return find_or_make({compressed.set, method, sense, reduced}, compressed.factor, [&] {
    std::shared_ptr<const OperatorSet> set = compressed.set;
    if (symmetry_ != Reciprocity::none)
      set = std::make_shared<const OperatorSet>(symmetrised(*set, symmetry_));
    if (sense == Sense::transposed) set = std::make_shared<const OperatorSet>(transposed(*set));
    return make_compressed_engine<Real>({device_, set, method == Method::folded, reduced});
  });
}

template <class Real>
std::unique_ptr<Pass<Real>> EngineCache<Real>::bind_lattice(const Interactions& interactions,
                                                            Sense sense, Stream stream) {
  const Lists& lists = InteractionsAccess::lists(interactions);
  const TopGrid top = top_grid(lists);
  if (!lattice_ || !lattice_->top.covers(top)) {
    lattice_ = shared_on_device(operators_, key_of('L', top.level, top.periods, top.spans), [&] {
      return DeviceLattice(lists.device, top, make_lattice_table(operators_, top), stream);
    });
  }
  top_cells_ = DeviceTopCells::of(lists, top_cells_, stream);
  return std::make_unique<LatticePass<Real>>(lattice_, top_cells_, operators_, lists,
                                             sense == Sense::transposed);
}

template class EngineCache<float>;
template class EngineCache<double>;

}  // namespace farfold::detail
