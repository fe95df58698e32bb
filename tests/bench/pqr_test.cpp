#include "bench/support.hpp"

namespace farfold::bench {
namespace {

const std::string first_atom = "ATOM      1  N   ALA     1       1.500  -2.000   3.000  0.25 1.8\n";

TEST(Pqr, ReadsAtomsInEveryLayout) {
  for (const char* atom : {"ATOM 1 N ALA 1 1.5 -200.0 -300.0 -0.25 1.8",
                           "ATOM 1 N ALA B 1 1.5 -200.0 -300.0 -0.25 1.8",
                           "ATOM 1 N ALA B1052 1.5 -200.0 -300.0 -0.25 1.8",
                           "ATOM 1 N ALA B 52A 1.5 -200.0 -300.0 -0.25 1.8",
                           "ATOM 1 N ALA B -3 1.5 -200.0 -300.0 -0.25 1.8",
                           "ATOM\t1\tN\tALA\t1\t1.5\t-2e2\t-3e+2\t-2.5e-1\t1.8\r\n",
                           "ATOM      1  N   ALA     1       1.500-200.000-300.000 -0.2500 1.8000",
                           "ATOM 1 CL CL- 1 1.5 -200.0 -300.0 -0.25 1.8 Cl",
                           "HETATM10001  O   HOH     1       1.500 -200.0 -300.0 -0.25 1.8"}) {
    EXPECT_EQ(rows_in(atom), (Rows{{1.5, -200, -300, -0.25}})) << atom;
  }
}

TEST(Pqr, SkipsOtherRecords) {
  const std::string text = "REMARK 1 2 3\nCRYST1 50.0 50.0 50.0 90.0 90.0 90.0 P 1\n" + first_atom +
                           "TER\n\n" + first_atom + "CONECT    1    2\nEND\n";
  EXPECT_EQ(rows_in(text), Rows(2, {1.5, -2, 3, 0.25}));
}

TEST(Pqr, ReadsTheFirstModelAndSaysSo) {
  const Points points = points_in("MODEL 1\n" + first_atom + "ENDMDL\nMODEL 2\n" + first_atom);
  EXPECT_EQ(points.positions.size(), 1);
  EXPECT_THAT(points.note, ::testing::HasSubstr("first model"));
}

TEST(Pqr, NamesTheLineOfABadAtom) {
  const std::string incomplete = "line 2: an atom must end in";
  expect_refused(first_atom + "ATOM 2 N ALA 1 1.5 2.0 3.0 0.25\n", incomplete);
  expect_refused(first_atom + "ATOM 2 N ALA B 1 1.5 2.0 3.0 0.25\n", incomplete);
  expect_refused(first_atom + "ATOM 2 N ALA 1 1.5 2.0 3.0 0.25 1.8 1.0\n", incomplete);
  expect_refused(first_atom + "ATOM\n", incomplete);
  expect_refused(first_atom + "ATOM 2 N ALA 1 1.5 ******** 3.0 0.25 1.8\n", "line 2: y is \"***");
  expect_refused(first_atom + "ATOM 2 N ALA 1 1.5 2.0 3.0 nan 1.8\n", "line 2: the charge");
  expect_refused(first_atom + "ATM 2 N ALA 1 1.5 2.0 3.0 0.25 1.8\n", "line 2: \"ATM 2");
}

}  // namespace
}  // namespace farfold::bench
