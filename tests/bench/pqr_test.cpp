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
                           "ATOM 1 H5\" DA 1 1.5 -200.0 -300.0 -0.25 1.8",
                           "ATOM 1 CL CL- 1 1.5 -200.0 -300.0 -0.25 1.8 Cl",
                           "HETATM10001  O   HOH     1       1.500 -200.0 -300.0 -0.25 1.8"}) {
    EXPECT_EQ(rows_in(atom), (Rows{{1.5, -200, -300, -0.25}})) << atom;
  }
}

TEST(Pqr, ReadsCoordinatesThatTouch) {
  const std::string start = "ATOM      1  N   ALA A1000    ";
  EXPECT_EQ(rows_in(start + "1000.1252000.2503000.375 -0.2500 1.8000\n" + start +
                    "-100.1252000.250-300.375  0.2500 1.8000\n" + start +
                    "   1.125  -2.2503000.375  0.2500 1.8000\n"),
            (Rows{{1000.125, 2000.25, 3000.375, -0.25},
                  {-100.125, 2000.25, -300.375, 0.25},
                  {1.125, -2.25, 3000.375, 0.25}}));
  expect_refused(start + "100.1250200.2500 300.3750 0.2500 1.8000\n", "line 1");
}

TEST(Pqr, RefusesPdbUnderAnyName) {
  const std::string atom = "ATOM      1  N   ALA A   1      11.104   6.134  -6.504";
  const auto read = [&](const std::string& end, const std::string& name) {
    return rows_of(read_points(TemporaryFile(atom + end + "\n", name).path()));
  };
  const auto refusal = test::fails_with(ErrorCode::invalid_argument, "PDB holds no charges");
  for (const char* name : {"1abc.ent", "1abc.pdb1", "1abc"}) {
    for (const char* end : {"  1.00  0.00", "  0.50 23.45           N  ",
                            "  1.00123.45           N", "  1.00 23.45      PROA N1+"}) {
      EXPECT_THAT([&] { read(end, name); }, refusal) << name << end;
    }
  }
  EXPECT_THAT([&] { read("  1.00 23.45           N", "1abc.pqr"); }, refusal);
  EXPECT_EQ(read("  1.00  1.50", "ion.pqr"), (Rows{{11.104, 6.134, -6.504, 1}}));
  EXPECT_EQ(read(" -1.00  1.50", "ion"), (Rows{{11.104, 6.134, -6.504, -1}}));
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
