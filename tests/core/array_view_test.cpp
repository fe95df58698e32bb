#include "farfold/array_view.hpp"

#include <Eigen/Core>
#include <span>
#include <vector>

#include "support/errors.hpp"

namespace farfold {
namespace {

using test::fails_with;

static_assert(std::is_convertible_v<const std::vector<float>&, ArrayView<const float>>);
static_assert(!std::is_convertible_v<const std::vector<float>&, ArrayView<float>>);
static_assert(!std::is_convertible_v<std::vector<double>&, ArrayView<float>>);
static_assert(!std::is_convertible_v<ArrayView<const float>, ArrayView<float>>);
static_assert(!std::is_convertible_v<std::vector<short>&, IndexView>);

TEST(ArrayView, BorrowsContainersSpansAndEigenMaps) {
  std::vector<float> values(12);
  for (const ArrayView<float> view :
       {ArrayView<float>(values), ArrayView<float>(std::span(values)),
        ArrayView<float>(Eigen::Map<Eigen::MatrixXf>(values.data(), 3, 4))}) {
    EXPECT_EQ(view.data(), values.data());
    EXPECT_EQ(view.size(), 12);
    EXPECT_EQ(view.stride(), 0);
  }
}

TEST(ArrayView, KeepsItsStrideWhenCopiedOrMadeConst) {
  std::vector<float> values(12);
  ArrayView<float> view(values.data(), values.size(), 6);
  EXPECT_EQ(ArrayView<float>(view).stride(), 6);
  EXPECT_EQ(ArrayView<const float>(view).stride(), 6);
}

TEST(ArrayView, RefusesEigenBlocksWithGaps) {
  Eigen::MatrixXd matrix(4, 5);
  EXPECT_EQ(ArrayView<double>(matrix.middleCols(1, 2)).size(), 8);
  EXPECT_THAT([&] { return ArrayView<double>(matrix.topRows(2)); },
              fails_with(ErrorCode::invalid_argument, "not contiguous", "outer stride 4"));
  EXPECT_THAT([&] { return ArrayView<double>(matrix.row(1)); },
              fails_with(ErrorCode::invalid_argument, "not contiguous", "inner stride is 4"));
}

TEST(CellView, PointsAtAFieldOfTheCallersStructs) {
  struct Node {
    double mass;
    Cell cell;
  };
  const std::vector<Node> nodes(3);
  const CellView view(nodes, &Node::cell);
  EXPECT_EQ(view.first(), &nodes[0].cell);
  EXPECT_EQ(view.size(), 3);
  EXPECT_EQ(view.byte_stride(), 40);
}

TEST(IndexView, KnowsTheWidthOfItsIndices) {
  const std::vector<int> narrow(2);
  const std::vector<std::size_t> wide(2);
  EXPECT_EQ(IndexView(narrow).width(), 4);
  EXPECT_EQ(IndexView(wide).width(), 8);
}

}  // namespace
}  // namespace farfold
