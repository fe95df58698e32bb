#include "operators/truncation.hpp"

#include <algorithm>
#include <cmath>

#include "folding.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// Charges a cell in the model of one sign. Their scatter about the mean keeps the relative error
/// finite for a kernel whose sum over a list cancels.
constexpr double charges_per_cell = 256;

/// [k]: the mean square of the locals that k modes miss, for one charge of random sign a cell.
std::vector<double> random_sign_loss(const ModalOperators& modal) {
  const int size = modal.source_basis.rows();
  const auto count = static_cast<int>(modal.offsets.size());
  Matrix shells(count, size);  // [offset class][k]: the entries that mode k adds
  parallel_for(count, [&](int index) {
    double* shell = shells[index];
    for (int a = 0; a < size; ++a) {
      const double* row = modal.matrices[index][a];
      double sum = 0;
      for (int b = 0; b <= a; ++b) sum += row[b] * row[b];
      shell[a] += sum;
      for (int b = a + 1; b < size; ++b) shell[b] += row[b] * row[b];
    }
  });
  std::vector<double> loss(size + 1);
  for (int k = size - 1; k >= 0; --k) {
    double shell = 0;
    for (int index = 0; index < count; ++index) {
      shell += modal.offsets[index].weight * shells[index][k];
    }
    loss[k] = loss[k + 1] + shell;
  }
  return loss;
}

/// The sum of the operators in an octant's list.
Matrix list_operator(const ModalOperators& modal, int octant) {
  const int size = modal.source_basis.rows();
  Matrix sum(size, size);
  for (int index = 0; index < std::ssize(modal.offsets); ++index) {
    const OffsetClass& entry = modal.offsets[index];
    for (const int axes : entry.mirrors) {
      if (in_standard_list(octant, mirrored(entry.offset, axes))) {
        modal.add_image(index, axes, size, sum[0]);
      }
    }
  }
  return sum;
}

/// [k]: the square of what k modes miss of `source` times `matrix`.
std::vector<double> product_loss(MatrixView source, const Matrix& matrix) {
  const int size = matrix.rows();
  const Matrix exact = product(transposed(source), matrix);
  std::vector<double> loss(size + 1);
  std::vector<double> missed(size);  // through the source modes from k on
  double dropped = 0;                // in the target modes from k on
  for (int k = size - 1; k >= 0; --k) {
    add_scaled(source[k][0], matrix.row(k), missed.data());
    dropped += exact[0][k] * exact[0][k];
    loss[k] = dropped;
    for (int b = 0; b < k; ++b) loss[k] += missed[b] * missed[b];
  }
  return loss;
}

/// [k]: the mean square of the locals that k modes miss, for a unit charge spread over each cell.
std::vector<double> one_sign_loss(const ModalOperators& modal, const Matrix& mean) {
  const int octants = modal.mirrors_apply ? 1 : 8;  // mirrors make all octants alike
  const Matrix source = product(modal.source_basis, mean);
  std::vector<std::vector<double>> losses(octants);
  parallel_for(octants, [&](int octant) {
    const Matrix list = list_operator(modal, octant);
    losses[octant].resize(list.rows() + 1);
    for (int component = 0; component < source.columns(); ++component) {
      add_scaled(1, product_loss(source.view().column_range(component, 1), list),
                 losses[octant].data());
    }
  });
  std::vector<double> loss(losses[0].size());
  for (const std::vector<double>& part : losses) add_scaled(1.0 / octants, part, loss.data());
  return loss;
}

}  // namespace

void ModalOperators::add_image(int index, int axes, int size, double* to) const {
  std::vector<double> signs(size);
  for (int a = 0; a < size; ++a) signs[a] = sign_flips(axes, target_parity[a]) ? -1 : 1;
  for (int a = 0; a < size; ++a, to += size) {
    const double* row = matrices[index][a];
    const double sign = sign_flips(axes, source_parity[a]) ? -1 : 1;
    for (int b = 0; b < size; ++b) to[b] += sign * signs[b] * row[b];
  }
}

std::vector<double> estimate_truncation(const ModalOperators& modal, const Matrix& mean,
                                        double residual) {
  const std::vector<double> scattered = random_sign_loss(modal);
  const std::vector<double> coherent = one_sign_loss(modal, mean);
  const auto one_sign = [&](std::size_t k) {
    return scattered[k] + charges_per_cell * coherent[k];
  };
  std::vector<double> errors(scattered.size());
  double worst = 0;
  for (std::size_t k = errors.size(); k-- > 0;) {
    worst = std::max({worst, scattered[k] / scattered[0], one_sign(k) / one_sign(0)});
    errors[k] = std::min(std::sqrt(worst + residual * residual), 1.0);
  }
  return errors;
}

}  // namespace farfold::detail
