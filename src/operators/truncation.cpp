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

/// Adds the entries between two frames' modes of the sum of a copy's operators in an octant's list.
void add_list(const Modes& modes, const Modes::Copy& copy, int octant, int target_home,
              int source_home, Matrix& to) {
  const Projection& projection = *copy.projection;
  const int source = copy.frame_at(source_home);
  const int frame = copy.frame_at(target_home);
  const int target = frame - projection.blocks();
  Matrix sum(projection.frames[frame].vectors.rows(), projection.frames[source].vectors.rows());
  for (int offset = 0; offset < std::ssize(projection.offsets); ++offset) {
    if (!copy.gives(offset)) continue;
    const OffsetClass& entry = projection.offsets[offset];
    int count = 0;
    for (const int axes : entry.mirrors) {
      if (!in_standard_list(octant, mirrored(entry.offset, axes))) continue;
      count += sign_flips(axes, source ^ target) ? -1 : 1;
    }
    const MatrixView piece = projection.piece(offset, target, source);
    if (count != 0) add_scaled(count, {piece.data, piece[piece.rows]}, sum[0]);
  }
  modes.add_turned(copy, sum, target, source, to.rows(), to[0]);
}

/// [k]: the square of what k modes miss of `source` times `matrix`.
std::vector<double> product_loss(MatrixView source, const Matrix& matrix) {
  const int size = matrix.rows();
  Matrix exact(1, size);
  for (int k = 0; k < size; ++k) {
    if (source[k][0] != 0) add_scaled(source[k][0], matrix.row(k), exact[0]);
  }
  std::vector<double> loss(size + 1);
  std::vector<double> missed(size);  // through the source modes from k on
  double dropped = 0;                // in the target modes from k on
  for (int k = size - 1; k >= 0; --k) {
    if (source[k][0] != 0) add_scaled(source[k][0], matrix.row(k), missed.data());
    dropped += exact[0][k] * exact[0][k];
    loss[k] = dropped + square_sum(std::span(missed).first(k));
  }
  return loss;
}

}  // namespace

Truncation::Truncation(const Modes& modes, const Matrix& mean, double residual)
    : scattered_(modes.tails()), coherent_(scattered_.size()), residual_(residual) {
  // The tails count twice what both sides drop.
  const double total = scattered_[0] / 2;
  for (double& loss : scattered_) loss = std::min(loss, total);
  const int blocks = modes.copies()[0].projection->blocks();
  const int octants = 8 / blocks;  // mirrors make all alike, and the rotation keeps the first
  std::vector<Matrix> lists(octants);
  for (Matrix& list : lists) list = Matrix(modes.size(), modes.size());
  parallel_for(8 * blocks, [&](int task) {
    const int source = task / 8;
    const auto has_mean = [&](int mode) { return square_sum(mean.row(mode)) != 0; };
    if (std::ranges::none_of(modes.places(source), has_mean)) return;
    for (const Modes::Copy& copy : modes.copies()) {
      add_list(modes, copy, task % octants, blocks + task % blocks, source, lists[task % octants]);
    }
  });
  std::vector<std::vector<double>> losses(std::size_t{1} * octants * mean.columns());
  parallel_for(static_cast<int>(losses.size()), [&](int i) {
    losses[i] = product_loss(mean.view().column_range(i / octants, 1), lists[i % octants]);
  });
  for (const std::vector<double>& loss : losses) add_scaled(1.0 / octants, loss, coherent_.data());
}

void add_shells(double weight, MatrixView matrix, double* shells) {
  std::vector<double> own(matrix.rows);
  for (int a = 0; a < matrix.rows; ++a) {
    own[a] += square_sum(matrix.row(a).first(a + 1));
    add_products(matrix[a] + a + 1, matrix.row(a).subspan(a + 1), own.data() + a + 1);
  }
  add_scaled(weight, own, shells);
}

void Truncation::sharpen(const Matrix& shells) {
  for (int k = shells.columns() - 1; k >= 0; --k) {
    scattered_[k] = scattered_[k + 1];
    for (int i = 0; i < shells.rows(); ++i) scattered_[k] += shells[i][k];
  }
}

std::vector<double> Truncation::errors() const {
  const auto one_sign = [&](std::size_t k) {
    return scattered_[k] + charges_per_cell * coherent_[k];
  };
  std::vector<double> errors(scattered_.size());
  double worst = 0;
  for (std::size_t k = errors.size(); k-- > 0;) {
    worst = std::max({worst, scattered_[k] / scattered_[0], one_sign(k) / one_sign(0)});
    errors[k] = std::min(std::sqrt(worst + residual_ * residual_), 1.0);
  }
  return errors;
}

}  // namespace farfold::detail
