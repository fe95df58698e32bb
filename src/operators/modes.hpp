#pragma once

#include <span>
#include <vector>

#include "operators/projection.hpp"
#include "operators/rotation.hpp"
#include "operators/spectrum.hpp"

namespace farfold::detail {

/// The singular vectors of all operators, on either side. They lie in the frames of the first
/// projection, which must hold the fields of all offsets.
class Modes {
 public:
  /// A projection's operators, or their images after some turns of the rotation.
  struct Copy {
    const Projection* projection;
    int turns;
    /// [frame of the projection]: the first projection's frame that holds its image.
    std::vector<int> homes;
    /// [frame of the projection][mode of its home][vector], and the transposes.
    std::vector<Matrix> modes, transposes;

    [[nodiscard]] int frame_at(int home) const;
    /// Whether this copy is the one that gives the image of that offset class.
    [[nodiscard]] bool gives(int offset) const;
  };

  /// `rotations` is empty unless the projections have only one offset of each three. The modes are
  /// resolved down to a relative error of `resolution`. If `is_complex`, each second one is i times
  /// the one before.
  Modes(std::span<const Projection> projections, std::span<const Rotation> rotations,
        bool is_complex, double resolution);

  /// Of the side that has more. The other is filled up with zeros.
  [[nodiscard]] int size() const { return size_; }
  /// The first is the first projection itself.
  [[nodiscard]] std::span<const Copy> copies() const { return copies_; }

  /// The part of `copy.modes[frame]` among the leading `size` modes of its side.
  [[nodiscard]] MatrixView leading(const Copy& copy, int frame, int size) const;
  /// [mode of a frame]: its number among those of its side, which are sorted by falling energy.
  [[nodiscard]] const std::vector<int>& places(int frame) const { return places_[frame]; }
  /// [k]: the energy of the source modes from k on, plus that of the target modes.
  [[nodiscard]] std::vector<double> tails() const;

  /// Adds a piece's entries among the leading `size` modes to [source mode][target mode].
  void add_turned(const Copy& copy, MatrixView piece, int target_block, int source_block, int size,
                  double* matrix) const;

 private:
  void embed(std::span<const Projection> projections, std::span<const Rotation> rotations);
  [[nodiscard]] std::vector<Matrix> gram_matrices(bool turns_pieces) const;

  int blocks_;
  int turns_;
  int size_ = 0;
  std::vector<Copy> copies_;              ///< [projection][turns]
  std::vector<Spectrum> spectra_;         ///< [frame]
  std::vector<std::vector<int>> places_;  ///< [frame]
};

}  // namespace farfold::detail
