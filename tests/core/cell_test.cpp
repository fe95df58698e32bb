#include "farfold/cell.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

namespace farfold {
namespace {

TEST(Offsets, AreNumberedInLexicographicOrder) {
  int next = 0;
  for (int x = -5; x <= 5; ++x) {
    for (int y = -5; y <= 5; ++y) {
      for (int z = -5; z <= 5; ++z) {
        const int reach = std::max({std::abs(x), std::abs(y), std::abs(z)});
        const bool far = reach == 2 || reach == 3;
        ASSERT_EQ(offset_index({x, y, z}), far ? next : -1);
        if (!far) continue;
        ASSERT_EQ(offset_at(next++), (Offset{x, y, z}));
      }
    }
  }
  EXPECT_EQ(next, offset_count);
}

TEST(Slots, Hold189FarCellsInEveryOctant) {
  for (int o = 0; o < 8; ++o) {
    int far = 0;
    for (int slot = 0; slot < slot_count; ++slot) far += offset_index(slot_offset(o, slot)) >= 0;
    EXPECT_EQ(far, 189);
  }
}

TEST(Slots, StartTwoCellsBeforeTheFirstSibling) {
  const Cell target{3, 5, 2, 7};  // its parent is (2, 1, 3)
  EXPECT_EQ(octant(target), 5);
  // Slot (1, 2, 3) holds the cell (3, 2, 7).
  EXPECT_EQ(slot_offset(octant(target), 36 + 12 + 3), (Offset{-2, 0, 0}));
}

}  // namespace
}  // namespace farfold
