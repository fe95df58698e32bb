#pragma once

// What the locals lose by keeping k modes, for k up to all of them.

#include <span>
#include <vector>

#include "operators/modes.hpp"

namespace farfold::detail {

class Truncation {
 public:
  /// `mean` has the source modes of the mean multipole of a unit charge of each component, and
  /// `residual` is the relative error that all modes leave.
  Truncation(const Modes& modes, const Matrix& mean, double residual);

  /// Replaces the bound for random signs with exact sums, as far as the rows of `shells` go.
  void sharpen(const Matrix& shells);

  /// [k]: the relative L2 error of full lists, for charges of random sign or of one sign, whichever
  /// is larger. It never rises.
  [[nodiscard]] std::vector<double> errors() const;

 private:
  /// [k]: mean squares, for one charge of random sign a cell and for a unit charge spread over
  /// each.
  std::vector<double> scattered_, coherent_;
  double residual_;
};

/// Adds to [k] `weight` times the squares of the entries that mode k brings to an operator.
void add_shells(double weight, MatrixView matrix, double* shells);

}  // namespace farfold::detail
