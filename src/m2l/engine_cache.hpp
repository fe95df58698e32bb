#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include "core/buffer.hpp"
#include "m2l/dense/blas.hpp"
#include "m2l/engine.hpp"
#include "m2l/refinement.hpp"
#include "physics/symmetries.hpp"

namespace farfold::detail {

struct DeviceLattice;
struct DeviceTopCells;

/// `make()`, or what an earlier plan made for this key, if the operators keep it.
template <class Make>
auto shared_on_device(const Operators& operators, std::string key, const Make& make) {
  using Made = const decltype(make());
  const auto share = [&] { return std::make_shared<Made>(make()); };
  auto* const memo = OperatorsAccess::on_device(operators);
  return memo == nullptr ? share()
                         : std::static_pointer_cast<Made>(memo->get(std::move(key), share));
}

/// What serves one level.
template <class Real>
struct LevelEngine {
  /// Null if there is nothing to do.
  const Engine<Real>* engine = nullptr;
  double factor = 0;
};

/// A plan's engines, one for each set of operators and method. Copies share the engines that they
/// have in common, so a change can be tried on a copy.
template <class Real>
class EngineCache {
 public:
  /// With a `symmetry`, the compressed methods keep it to rounding.
  EngineCache(Device device, Operators operators, M2LOptions options,
              Reciprocity symmetry = Reciprocity::none)
      : device_(std::move(device)),
        operators_(std::move(operators)),
        options_(options),
        symmetry_(symmetry) {}

  [[nodiscard]] const Device& device() const noexcept { return device_; }
  [[nodiscard]] const Operators& operators() const noexcept { return operators_; }
  [[nodiscard]] const M2LOptions& options() const noexcept { return options_; }
  [[nodiscard]] Reciprocity symmetry() const noexcept { return symmetry_; }
  [[nodiscard]] Goal goal() const { return {operators_.tolerance(), std::same_as<Real, float>}; }
  /// Whether the caller's arrays travel between the host and the device.
  [[nodiscard]] bool stages_arrays() const { return options_.host_arrays && device_.is_cuda(); }
  /// Of an expansion.
  [[nodiscard]] int reals(Sense sense, Side side) const {
    const bool multipole = (sense == Sense::forward) == (side == Side::source);
    return multipole ? operators_.multipole_size() : operators_.local_size();
  }

  /// Refuses an unknown method, and a tolerance that `Real` cannot give.
  void check_request() const;

  /// Throws `out_of_memory`, before anything is built, if the dense operators that the method needs
  /// for that many levels cannot fit.
  void require_room(int levels, Sense sense) const;

  /// Makes the first guess, unless earlier lists had pairs.
  void guess(std::int64_t pairs);
  /// Also refines the other sense, if both share their operators.
  void refine(Sense sense, const Refinement& refinement);
  /// In full precision the senses are exact transposes of each other.
  [[nodiscard]] bool senses_share_operators() const noexcept { return !options_.reduced_precision; }
  [[nodiscard]] const Refinement& refinement(Sense sense) const noexcept {
    return refinements_[static_cast<int>(sense)];
  }
  /// Whether the method, as refined, does.
  [[nodiscard]] bool compresses(Sense sense) const noexcept;
  /// Whether products have an error to check, and a rank that can be refined.
  [[nodiscard]] bool needs_check() const;

  /// A level's `Sketch` on the device, which is current, and its factor. Uploads it on first use.
  std::pair<const double*, double> sketch(int level, Sense sense, Stream stream);

  /// Before the first engine, builds the compressed operators of several levels side by side.
  void prepare(std::span<const LevelReport> levels, Sense sense) const;

  /// Makes the engine on first use. `method` is not `automatic`, and the device is current.
  LevelEngine<Real> get(int level, Method method, Sense sense, Stream stream);

  /// For lists with a period, and top cells on both sides. Their device is current. Waits for
  /// `stream`.
  std::unique_ptr<Pass<Real>> bind_lattice(const Interactions& interactions, Sense sense,
                                           Stream stream);

 private:
  /// A key owns its operators, so that their address stands for them alone, and so that
  /// `Operators` hands out the same array again. The flag is for reduced precision.
  using Key = std::tuple<std::shared_ptr<const void>, Method, Sense, bool>;

  Device device_;
  Operators operators_;
  M2LOptions options_;
  Reciprocity symmetry_;
  std::array<Refinement, 2> refinements_;  ///< [sense]
  bool guessed_ = false;
  /// Made on first use: a cuBLAS handle is slow to create.
  std::shared_ptr<Blas<Real>> blas_;
  std::map<Key, std::shared_ptr<const Engine<Real>>> engines_;
  std::map<const double*, std::shared_ptr<const Buffer<double>>>
      sketches_;                                     ///< by the host's array
  std::shared_ptr<const DeviceLattice> lattice_;     ///< the last that was used
  std::shared_ptr<const DeviceTopCells> top_cells_;  ///< likewise
};

}  // namespace farfold::detail
