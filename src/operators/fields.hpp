#pragma once

// Random columns of the operators: the fields that single source nodes make at a target's nodes.

#include <span>
#include <vector>

#include "operators/assembly.hpp"
#include "operators/mirror_classes.hpp"
#include "operators/offsets.hpp"

namespace farfold::detail {

/// Fields as columns, with a row for each coordinate of `MirrorClasses`. They are weighted so that
/// their squares estimate those of all columns of a full list.
struct Fields {
  /// Sums of many fields with random signs, which have nearly the spectrum of the operators.
  Matrix sums;
  /// Single fields, drawn apart from those. None if the sums are complete.
  Matrix trials;
  /// Whether every column is in the sums.
  bool complete;
  /// `unit_of` the largest value seen. 0 if the kernel vanishes.
  double unit;
};

/// The square of the gap between the two cells, in cell widths.
int square_gap(const OffsetClass& entry);

/// Each step of `effort`, from 0 on, draws four times as many.
Fields sample_fields(const Assembler& assembler, const MirrorClasses& classes,
                     std::span<const OffsetClass> offsets, int effort);

}  // namespace farfold::detail
