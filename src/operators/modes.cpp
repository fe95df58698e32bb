#include "operators/modes.hpp"

#include <algorithm>

#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// Each pass resolves 6 more digits of the singular values.
constexpr int most_passes = 3;

/// Adds `weight` * rows * columns to the lower triangle of `sum`, and to some entries above it.
void add_gram(double weight, MatrixView rows, MatrixView columns, Matrix& sum) {
  constexpr int band = 24;
  for (int first = 0; first < rows.rows; first += band) {
    const int last = std::min(first + band, rows.rows);
    const Matrix part = product(rows.row_range(first, last - first), columns.column_range(0, last));
    for (int i = first; i < last; ++i) add_scaled(weight, part.row(i - first), sum[i]);
  }
}

bool is_diagonal(const Offset& d) { return rotated(d) == d; }

/// One of `parts` terms of a frame's Gram matrix, for one of as many `copies`. With `turn`, it is
/// in the coordinates that this makes of the frame's.
Matrix gram_matrix(const Projection& projection, int frame, int part, int parts, int copies,
                   const Matrix* turn) {
  const int blocks = projection.blocks();
  const bool of_sources = frame < blocks;
  const int size = turn != nullptr ? turn->rows() : projection.frames[frame].vectors.rows();
  Matrix sum(size, size);
  for (int offset = part; offset < std::ssize(projection.offsets); offset += parts) {
    const OffsetClass& entry = projection.offsets[offset];
    const double weight = entry.weight / (is_diagonal(entry.offset) ? copies : 1);
    for (int other = 0; other < blocks; ++other) {
      const MatrixView piece = of_sources ? projection.piece(offset, other, frame)
                                          : projection.piece(offset, frame - blocks, other);
      if (piece.rows == 0) continue;
      const Matrix flipped = transposed(piece);
      const MatrixView rows = of_sources ? flipped : piece;
      if (turn != nullptr) {
        const Matrix turned = product(*turn, rows);
        add_gram(weight, turned, transposed(turned), sum);
      } else {
        add_gram(weight, rows, of_sources ? piece : flipped, sum);
      }
    }
  }
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < i; ++j) sum[j][i] = sum[i][j];
  }
  return sum;
}

/// A step of Newton's iteration, since a frame's vectors are orthonormal to fewer digits than the
/// tightest tolerances ask for.
Matrix exact_duals(const Frame& frame) {
  Matrix factor = product(frame.duals, transposed(frame.vectors));
  for (int i = 0; i < factor.rows(); ++i) factor[i][i] -= 2;
  normalise(factor.values(), -1);
  return product(factor, frame.duals);
}

}  // namespace

int Modes::Copy::frame_at(int home) const {
  return static_cast<int>(std::ranges::find(homes, home) - homes.begin());
}

bool Modes::Copy::gives(int offset) const {
  return turns == 0 || !is_diagonal(projection->offsets[offset].offset);
}

/// Starts the modes of each frame as its vectors.
void Modes::embed(std::span<const Projection> projections, std::span<const Rotation> rotations) {
  const int frames = 2 * blocks_;
  for (const Projection& projection : projections) {
    for (int turns = 0; turns < turns_; ++turns) {
      copies_.push_back({&projection, turns, std::vector<int>(frames), std::vector<Matrix>(frames),
                         std::vector<Matrix>(frames)});
    }
  }
  // Goes backwards from each home, where the duals are, to the frames whose images lie there.
  parallel_for(frames, [&](int home) {
    Matrix duals = transposed(exact_duals(projections[0].frames[home]));
    for (int turns = 0, frame = home; turns < turns_; ++turns) {
      if (turns > 0) {
        const Rotation& rotation = rotations[home / 8];
        const auto before =
            std::ranges::find(rotation.classes, frame % 8) - rotation.classes.begin();
        frame += static_cast<int>(before) - frame % 8;
        const Matrix images = duals;
        for (int i = 0; i < duals.rows(); ++i) {
          std::ranges::copy(images.row(rotation.coordinates[before][i]), duals[i]);
        }
      }
      for (std::size_t i = turns; i < copies_.size(); i += turns_) {
        Copy& copy = copies_[i];
        copy.homes[frame] = home;
        copy.transposes[frame] = product(copy.projection->frames[frame].vectors, duals);
        copy.modes[frame] = transposed(copy.transposes[frame]);
      }
    }
  });
}

/// [frame], in the coordinates of its modes so far. It is less accurate, and cheaper, to turn only
/// the sum of each projection.
std::vector<Matrix> Modes::gram_matrices(bool turns_pieces) const {
  const int frames = 2 * blocks_;
  // The parts fix the order of summation, whatever the thread count.
  const int parts = 8 / blocks_;
  std::vector<Matrix> terms(copies_.size() * frames * parts);
  const auto term_of = [=](int copy, int frame) { return (copy * frames + frame) * parts; };
  parallel_for(static_cast<int>(terms.size()), [&](int task) {
    const Copy& copy = copies_[task / parts / frames];
    const int frame = task / parts % frames;
    if (copy.turns != 0 && !turns_pieces) return;
    terms[task] = gram_matrix(*copy.projection, frame, task % parts, parts, turns_,
                              turns_pieces ? &copy.modes[frame] : nullptr);
  });
  std::vector<Matrix> grams(frames);
  parallel_for(frames, [&](int home) {
    const int size = copies_[0].modes[home].rows();
    grams[home] = Matrix(size, size);
    for (int i = 0; i < std::ssize(copies_); ++i) {
      const Copy& copy = copies_[i];
      const int frame = copy.frame_at(home);
      const int first = term_of(turns_pieces ? i : i - copy.turns, frame);
      Matrix sum = terms[first];
      for (int part = 1; part < parts; ++part) add_scaled(1, terms[first + part].values(), sum[0]);
      if (!turns_pieces) sum = product(copy.modes[frame], product(sum, copy.transposes[frame]));
      add_scaled(1, sum.values(), grams[home][0]);
    }
  });
  return grams;
}

// The frames are graded, so one Gram matrix mostly resolves even the weakest modes. Where it does
// not, its eigenvectors are a better graded frame for the next.
Modes::Modes(std::span<const Projection> projections, std::span<const Rotation> rotations,
             bool is_complex, double resolution)
    : blocks_(projections[0].blocks()),
      turns_(rotations.empty() ? 1 : 3),
      spectra_(projections[0].frames.size()),
      places_(spectra_.size()) {
  embed(projections, rotations);
  const int frames = 2 * blocks_;
  std::vector<int> blurred(frames, 1);
  for (int pass = 0; pass < most_passes && std::ranges::max(blurred) != 0; ++pass) {
    const std::vector<Matrix> grams = gram_matrices(pass > 0);
    double energy = 0;
    int size = 0;
    for (const Matrix& gram : grams) {
      for (int i = 0; i < gram.rows(); ++i, ++size) energy += gram[i][i];
    }
    parallel_for(frames, [&](int home) {
      Spectrum& found = spectra_[home] = eigenpairs(grams[home]);
      blurred[home] =
          is_blurred(found, grams[home], energy * resolution * resolution / size) ? 1 : 0;
      if (is_complex) pair_up(found);
      for (Copy& copy : copies_) {
        const int frame = copy.frame_at(home);
        copy.modes[frame] = product(found.vectors, copy.modes[frame]);
        copy.transposes[frame] = transposed(copy.modes[frame]);
      }
    });
  }
  for (const int first : {0, blocks_}) {
    const std::vector<Mode> sorted = merge_by_energy(std::span(spectra_).subspan(first, blocks_));
    size_ = std::max(size_, static_cast<int>(sorted.size()));
    for (int i = 0; i < std::ssize(sorted); ++i) places_[first + sorted[i].block].push_back(i);
  }
}

MatrixView Modes::leading(const Copy& copy, int frame, int size) const {
  const std::vector<int>& places = places_[copy.homes[frame]];
  const auto count = std::ranges::lower_bound(places, size) - places.begin();
  return copy.modes[frame].view().row_range(0, static_cast<int>(count));
}

std::vector<double> Modes::tails() const {
  std::vector<double> sums(size_ + 1);
  for (std::size_t frame = 0; frame < spectra_.size(); ++frame) {
    for (std::size_t i = 0; i < places_[frame].size(); ++i) {
      sums[places_[frame][i]] += spectra_[frame].energies[i];
    }
  }
  for (int k = size_ - 1; k >= 0; --k) sums[k] += sums[k + 1];
  return sums;
}

void Modes::add_turned(const Copy& copy, MatrixView piece, int target_block, int source_block,
                       int size, double* matrix) const {
  if (piece.rows == 0) return;
  const int frame = blocks_ + target_block;
  const MatrixView targets =
      copy.transposes[frame].view().column_range(0, leading(copy, frame, size).rows);
  const Matrix turned =
      product(leading(copy, source_block, size), product(transposed(piece), targets));
  const int* const columns = places_[copy.homes[frame]].data();
  for (int a = 0; a < turned.rows(); ++a) {
    double* const row = matrix + std::ptrdiff_t{places_[copy.homes[source_block]][a]} * size;
    const double* const values = turned[a];
    for (int b = 0; b < targets.columns; ++b) row[columns[b]] += values[b];
  }
}

}  // namespace farfold::detail
