#pragma once

#include <cstdint>
#include <memory>

#include "farfold/array_view.hpp"
#include "farfold/device.hpp"
#include "farfold/interaction_arrays.hpp"
#include "farfold/options.hpp"

namespace farfold {
namespace detail {
struct Lists;
struct InteractionsAccess;
}  // namespace detail

/// The most cells that the sources or the targets may hold.
inline constexpr std::int64_t max_cells = (std::int64_t{1} << 28) - 1;

struct InteractionOptions {
  FARFOLD_MEMBERS(FARFOLD_INTERACTION_OPTIONS)  // see farfold/options.h
};

/// Cells, and who acts on whom. Immutable: copies share the lists.
///
/// Cells may be of any levels and in any order; expansions follow that order. With `target_cells`,
/// `cells` are the sources alone. Each input may be in host or device memory. It is checked and
/// copied, and the call waits for the device.
class Interactions {
 public:
  // A move copies too, so that no object is ever empty.
  Interactions(const Interactions&) = default;
  Interactions& operator=(const Interactions&) = default;

  /// The standard lists: the children of the parent's neighbours that are not adjacent.
  static Interactions from_cells(CellView cells, const InteractionOptions& options = {});
  static Interactions from_cells(CellView cells, CellView target_cells,
                                 const InteractionOptions& options = {});

  /// From 216 source indices or nulls a target, in any order.
  static Interactions from_slots(CellView cells, IndexView table, IndexBase base = IndexBase::zero,
                                 const InteractionOptions& options = {});
  static Interactions from_slots(CellView cells, CellView target_cells, IndexView table,
                                 IndexBase base = IndexBase::zero,
                                 const InteractionOptions& options = {});

  /// From pairs in any order (COO), each of one level and at one of the 316 offsets.
  static Interactions from_pairs(CellView cells, IndexView targets, IndexView sources,
                                 IndexBase base = IndexBase::zero,
                                 const InteractionOptions& options = {});
  static Interactions from_pairs(CellView cells, CellView target_cells, IndexView targets,
                                 IndexView sources, IndexBase base = IndexBase::zero,
                                 const InteractionOptions& options = {});

  [[nodiscard]] const Device& device() const noexcept;
  [[nodiscard]] std::int64_t source_count() const noexcept;
  [[nodiscard]] std::int64_t target_count() const noexcept;
  [[nodiscard]] std::int64_t pair_count() const noexcept;

  /// The same lists on `device`, copied only if they are elsewhere.
  [[nodiscard]] Interactions to(const Device& device, Stream stream = {}) const;

  /// Not public: for `InteractionView`. Valid while this object or a copy of it lives.
  [[nodiscard]] detail::InteractionArrays arrays() const noexcept;

 private:
  friend struct detail::InteractionsAccess;
  explicit Interactions(std::shared_ptr<const detail::Lists> lists);

  std::shared_ptr<const detail::Lists> lists_;
};

}  // namespace farfold
