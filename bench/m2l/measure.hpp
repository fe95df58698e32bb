#pragma once

#include <memory>

#include "m2l/oracle.hpp"
#include "m2l/problem.hpp"
#include "m2l/report.hpp"
#include "machine/machine.hpp"
#include "options.hpp"

namespace farfold::bench {

/// Operators for which nothing is built yet.
Operators fresh_operators(const M2LCommand& command, double root_width);

/// Holds a problem on a device, and times and checks one method after another on it. It borrows
/// all but the device.
template <class Real>
class Rig {
 public:
  Rig(const Setting& setting, const Problem<Real>& problem, const Oracle& oracle, Device device,
      Machine& machine);

  Measurement measure(Method method);

 private:
  /// The targets that `method` is timed on, or none for all cells.
  [[nodiscard]] std::vector<Cell> sample_for(Method method) const;
  /// From all cells to `targets`, or among all cells if there are none.
  [[nodiscard]] Interactions lists_for(const std::vector<Cell>& targets) const;
  void apply(M2L<Real>& plan, std::int64_t targets);
  void apply_to_zeros(M2L<Real>& plan, std::int64_t targets);
  /// The error of the locals, which are those of all cells or of the checked targets alone.
  double error_of_locals(const Oracle& oracle, bool all_cells);
  /// Points the plan at the checked targets, which a timed sample need not hold.
  double error_apart(const Oracle& oracle, M2L<Real>& plan);

  const Setting& setting_;
  const Problem<Real>& problem_;
  const Oracle& oracle_;
  Device device_;
  Machine& machine_;
  std::shared_ptr<const Real> multipoles_;
  std::shared_ptr<Real> locals_;
};

extern template class Rig<float>;
extern template class Rig<double>;

}  // namespace farfold::bench
