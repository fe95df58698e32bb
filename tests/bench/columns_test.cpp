#include <iomanip>

#include "bench/support.hpp"
#include "random.hpp"

namespace farfold::bench {
namespace {

using ::testing::HasSubstr;

const Rows charged = {{1.5, -2, 3, 0.25}, {4, 5, 6, -1}};
const Rows uncharged = {{1.5, -2, 3, 1}, {4, 5, 6, 1}};

void expect_rows(std::initializer_list<const char*> texts, const Rows& rows) {
  for (const char* text : texts) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW(EXPECT_EQ(rows_in(text), rows));
  }
}

Points points_by(const std::vector<std::string>& names, const std::string& text) {
  return read_points(TemporaryFile(text).path(), {names});
}

/// `text` is refused with its columns listed, and `names` then give `rows`.
void expect_choice(const std::string& text, const std::string& listed,
                   const std::vector<std::string>& names, const Rows& rows) {
  SCOPED_TRACE(text);
  expect_refused(text, listed);
  expect_refused(text, "--columns");
  EXPECT_NO_THROW(EXPECT_EQ(rows_of(points_by(names, text)), rows));
}

TEST(Columns, TakeAnySeparator) {
  expect_rows(
      {"1.5,-2,3,0.25\n4,5,6,-1\n", "1.5, -2, 3, 0.25\n4, 5, 6, -1\n", "1.5;-2;3;0.25\n4;5;6;-1\n",
       "1.5\t-2\t3\t0.25\n4\t5\t6\t-1\n", "1.5|-2|3|0.25\n4|5|6|-1\n",
       "  1.5  -2   3 0.25 \n  4\t5 6 -1\n", "1.5\t\t-2\t\t3\t0.25\n4\t5\t6\t\t-1\n",
       "1.5,-2,3,0.25,\n4,5,6,-1,\n", "\"1.5\",\"-2\",\"3\",\"0.25\"\n\"4\",\"5\",\"6\",\"-1\"\n"},
      charged);
}

TEST(Columns, TakeAnyLineEndingAndAByteOrderMark) {
  expect_rows({"1.5,-2,3\r\n4,5,6\r\n", "1.5,-2,3\r4,5,6\r", "1.5,-2,3\n4,5,6",
               "1.5,-2,3\r\r\n4,5,6\r\r\n\x1a", "\xEF\xBB\xBF+1.5,-2,3\n4,5,6\n"},
              uncharged);
}

TEST(Columns, TakeNumbersAsProgramsSpellThem) {
  expect_rows({"1,5;-2;3;0,25\n4;5;6;-1\n", "1,5\t-2\t3\t0,25\n4\t5\t6\t-1\n",
               "1,5 -2,0 3,0 0,25\n4 5 6 -1\n", "\"1,5\",-2,3,\"0,25\"\n4,5,6,-1\n",
               "0.15D+01 -2. +3 .25\n4E0 5 6 \u22121\n"},
              charged);
  EXPECT_THAT(points_in("1,234\t2\t3\n").note, HasSubstr("commas are decimal marks"));
}

TEST(Columns, SkipTitlesCommentsAndEmptyRows) {
  expect_rows({"Survey of 2024\n\nx,y,z\n1.5,-2,3\n,,\n4,5,6\n\n", "2\n1.5 -2 3\n4 5 6\n",
               "# 1 2 3\n1.5 -2 3 # first\n% 7 8 9\n// 7 8 9\n4 5 6\n",
               "the x y z of all the points\n1.5 -2 3\n4 5 6\n", "x,y,z\n1.5,-2,3\nx,y,z\n4,5,6\n",
               "x,y,z\nm,m,m\n1.5,-2,3\n4,5,6\n", "sep=;\nx;y;z\n1.5;-2;3\n4;5;6\n"},
              uncharged);
}

TEST(Columns, FollowTheHeader) {
  expect_rows(
      {"q,Z,Y,X\n0.25,3,-2,1.5\n-1,6,5,4\n", "X,Y,Z,Distance\n1.5,-2,3,0.25\n4,5,6,-1\n",
       ",x,y,z,w\n0,1.5,-2,3,0.25\n1,4,5,6,-1\n", "# id x y z q\n7,1.5,-2,3,0.25\n8,4,5,6,-1\n",
       "id x (m) y (m) z [m] charge (e)\n7 1.5 -2 3 0.25\n8 4 5 6 -1\n",
       "mass,pos_x,pos_y,pos_z,vx\n0.25,1.5,-2,3,9\n-1,4,5,6,9\n",
       "FID,X,Y,Z,Distance\n0,1.5,-2,3,0.25\n1,4,5,6,-1\n",
       "vel_x,x_mm,y_mm,z_mm,partial_charge\n9,1.5,-2,3,0.25\n9,4,5,6,-1\n",
       "a,b,c,d,e,x,y,z,q,note\nA,B,C,D,E,1.5,-2,3,0.25,\nA,B,C,D,E,4,5,6,-1,\"a, b\"\n",
       "x,y,z,load,remark\n1.5,-2,3,0.25,new\n4,5,6,-1,\n",
       "ATOM x y z q\nN 1.5 -2 3 0.25\nC 4 5 6 -1\n"},
      charged);
  expect_rows({"id,x,y,z\n7,1.5,-2,3\n8,4,5,6\n", "x y z nx ny\n1.5 -2 3 0 1\n4 5 6 1 0\n"},
              uncharged);
}

TEST(Columns, SkipTitlesThatHaveAWordForEachColumn) {
  for (const std::string title : {"Survey of 2024", "Some test points", "# some test points",
                                  "# made today, by hand, for tests"}) {
    EXPECT_EQ(rows_in(title + "\n1.5 -2 3\n4 5 6\n"), uncharged) << title;
  }
}

TEST(Columns, TakeQuotesAsCsvDoes) {
  expect_rows(
      {"x,y,z,name\n1.5,-2,3,\"a \"\", b\"\n4,5,6,c\n",
       "name,x,y,z\n5\" pipe,1.5,-2,3\nH5\",4,5,6\n", "name x y z\n\"a b\" 1.5 -2 3\n\"\" 4 5 6\n",
       "box=\"9 9 9 9 9\"\n1.5 -2 3\n4 5 6\n"},
      uncharged);
}

TEST(Columns, RefuseAHeaderThatLacksXYAndZ) {
  const std::string commas = "\n0.25,1.5,-2,3\n-1,4,5,6\n";
  const std::string spaces = "\n0.25 1.5 -2 3\n-1 4 5 6\n";
  const std::string listed = R"(1 "charge", 2 "posX", 3 "posY", 4 "posZ")";
  for (const std::string& text :
       {"charge,posX,posY,posZ" + commas, "charge posX posY posZ" + spaces,
        "# charge posX posY posZ" + spaces, "# charge posX posY posZ" + commas,
        "Survey\ncharge,posX,posY,posZ\ne,m,m,m" + commas}) {
    expect_choice(text, listed, {"posX", "posY", "posZ", "charge"}, charged);
    expect_choice(text, listed, {"2", "3", "4"}, uncharged);
  }
  expect_choice(R"("q","Points:0","Points:1","Points:2")" + commas, "2 \"Points:0\"",
                {"Points:0", "Points:1", "Points:2", "q"}, charged);
  expect_choice("charge,posX,posY,posZ,remark" + commas, listed, {"2", "3", "4", "1"}, charged);
  expect_choice("w r[1] r[2] r[3]" + spaces, "2 \"r[1]\"", {"r[1]", "r[2]", "r[3]", "w"}, charged);
  expect_choice("w, East (m), North (m), Up (m)" + commas, "2 \"East (m)\"",
                {"east", "North (m)", "4", "w"}, charged);
  expect_choice("a,b,c,v_x,v_y,v_z\n1.5,-2,3,9,9,9\n4,5,6,9,9,9\n", "4 \"v_x\"", {"a", "b", "c"},
                uncharged);
  expect_choice("a,b,c,d,e,n,u\nA,B,C,D,1.5,-2,3\nA,B,C,D,4,5,6\n", "7 \"u\"", {"5", "6", "7"},
                uncharged);
}

TEST(Columns, RefuseTextThatNamesThemInAnotherOrder) {
  const std::string cause = "seems to name the columns";
  for (const std::string text :
       {"# columns: q x y z", "# columns: heat x y z", "# columns: m rx ry rz",
        "Point ID  X coord  Y coord  Z coord",
        "VARIABLES = \"Q\" \"X\" \"Y\" \"Z\"\nZONE I=2, F=POINT", "Samples\n4\nvalue\nx\ny\nz",
        "# 1 mass\n# 2 x\n# 3 y\n# 4 z", "# x y z are in metres\n# columns: q x y z"}) {
    expect_choice(text + "\n0.25 1.5 -2 3\n-1 4 5 6\n", cause, {"2", "3", "4", "1"}, charged);
  }
  expect_choice("# columns: z y x\n3 -2 1.5\n6 5 4\n", cause, {"3", "2", "1"}, uncharged);
  expect_choice("# columns: x y z id\n1.5 -2 3 7\n4 5 6 8\n", cause, {"1", "2", "3"}, uncharged);
  expect_choice("# columns: x y z r q\n1.5 -2 3 9 0.25\n4 5 6 9 -1\n", cause, {"1", "2", "3", "5"},
                charged);
  expect_choice("# columns: x y q\n1.5 -2 0.25\n4 5 -1\n", cause, {"1", "2", "", "3"},
                {{1.5, -2, 0, 0.25}, {4, 5, 0, -1}});
}

TEST(Columns, SkipTextThatAgreesWithThePlainOrder) {
  for (const std::string text :
       {"# columns: x y z q", "# columns: x y z", "# 2 random charges, x y z q",
        "# Made today\n# x, y and z are in metres",
        "# Each row has x (m), y (m), z (m) and the charge", "# 1 x\n# 2 y\n# 3 z\n# 4 mass",
        "# charges near the x-y plane, in a box of 9 x 9 x 9",
        "VARIABLES = \"X\" \"Y\" \"Z\" \"T\"\nZONE I=2, F=POINT"}) {
    expect_rows({(text + "\n1.5 -2 3 0.25\n4 5 6 -1\n").c_str()}, charged);
  }
}

TEST(Columns, DoNotTakeALineOfCountsForAPoint) {
  const std::string cause = "may count the rows below it";
  const std::string rows = "1.5 -2 3\n4.5 5 6\n7.5 8 9\n";
  expect_refused("3 0 0\n" + rows, cause);
  expect_refused("OFF\n3 0 0\n1 0 0\n0 1 0\n0 0 1\n", "line 2 " + cause);
  const std::string nodes = "3 3 0 0\n1 1 0 0\n2 0 1 0\n3 0 0 1\n";
  EXPECT_THAT([&] { points_by({"2", "3", "4"}, nodes); },
              test::fails_with(ErrorCode::invalid_argument, cause));
  EXPECT_EQ(points_by({"2", "3", "4"}, "# " + nodes).positions.size(), 3U);
  for (const std::string& text : {"3.0 0 0\n" + rows, "2 0 0\n" + rows, "x y z\n3 0 0\n" + rows,
                                  std::string("3 0 0\n2 0 0\n1 0 0\n0 0 0\n")}) {
    EXPECT_EQ(rows_in(text).size(), 4U) << text;
  }
}

TEST(Columns, DoNotTakeRowsOfAnotherKindForPoints) {
  expect_refused("id,x,y,z\n1,1.5,-2,3\n2,4,5,6\nTotal,5.5,3,9\n",
                 "line 4: \"Total\" may be no point");
  const std::string vertices = "v 1.5 -2 3\nv 4 5 6\n";
  for (const char* other : {"vn 0 0 1\n", "f 1 2 3\n"}) {
    EXPECT_THAT([&] { points_by({"2", "3", "4"}, vertices + other); },
                test::fails_with(ErrorCode::invalid_argument, "line 3", "among rows of \"v\""));
  }
  for (const char* text : {vertices.c_str(), "O 1.5 -2 3\nH 4 5 6\n", "2\n\no 1.5 -2 3\nh 4 5 6\n",
                           "soil x y z\nsand 1.5 -2 3\nclay 4 5 6\n"}) {
    EXPECT_EQ(rows_of(points_by({"2", "3", "4"}, text)), uncharged) << text;
  }
}

TEST(Columns, TakeAnEmptyZAsZero) {
  const Rows flat = {{1.5, -2, 0, 0.25}, {4, 5, 0, -1}};
  expect_choice("x,y,value\n1.5,-2,0.25\n4,5,-1\n", "3 \"value\"", {"x", "y", "", "value"}, flat);
  expect_choice("# x y value\n1.5 -2 0.25\n4 5 -1\n", "3 \"value\"", {"1", "2", "", "3"}, flat);
  expect_choice("1.5 -2\n4 5\n", "2 \"-2\"", {"1", "2", ""}, {{1.5, -2, 0, 1}, {4, 5, 0, 1}});
}

TEST(Columns, DoNotTakeAnIndexForTheCharge) {
  const std::string rows = "\n8,1.5,-2,3\n7,4,5,6\n";
  for (const char* header : {"serial,x,y,z", "FID,X,Y,Z", "Point ID,x,y,z"}) {
    EXPECT_EQ(rows_in(header + rows), uncharged) << header;
  }
  const std::string doubt = "may be an index or the charge";
  expect_choice("tag,x,y,z" + rows, doubt, {"x", "y", "z"}, uncharged);
  expect_choice("frame,x,y,z\n0,1.5,-2,3\n0,4,5,6\n", doubt, {"x", "y", "z"}, uncharged);
  expect_choice("x,y,z,tag\n1.5,-2,3,8\n4,5,6,7\n", doubt, {"x", "y", "z", "tag"},
                {{1.5, -2, 3, 8}, {4, 5, 6, 7}});
  expect_choice("tag,x,y,z,w\n8,1.5,-2,3,0.25\n7,4,5,6,-1\n", "may be column 1 or 5",
                {"x", "y", "z", "w"}, charged);
  const Points weights = points_in("x,y,z,w\n1.5,-2,3,2\n4,5,6,2\n");
  EXPECT_EQ(rows_of(weights), (Rows{{1.5, -2, 3, 2}, {4, 5, 6, 2}}));
  EXPECT_THAT(weights.note, HasSubstr("the charge is 4"));
}

TEST(Columns, TakeTheNumbersOfPandasAsAHeader) {
  expect_choice("0,1,2,3\n1.5,-2,3,0.25\n4,5,6,-1\n", "pandas", {"1", "2", "3", "4"}, charged);
  expect_choice("0,1,2\n \n# note\n1.5,-2,3\n4,5,6\n", "pandas", {"1", "2", "3"}, uncharged);
  expect_choice("0\t1\t2\n1.5\t-2\t3\n4\t5\t6\n", "pandas", {"1", "2", "3"}, uncharged);
  expect_choice("0,1,2,q\n1.5,-2,3,0.25\n4,5,6,-1\n", "pandas", {"1", "2", "3", "q"}, charged);
  for (const char* text :
       {",0,1,2,3\n0,1.5,-2,3,0.25\n1,4,5,6,-1\n", "   0 1 2 3\n0 1.5 -2 3 0.25\n1 4 5 6 -1\n"}) {
    expect_choice(text, R"(1 "", 2 "0")", {"2", "3", "4", "5"}, charged);
  }
  const Rows counting = {{0, 1, 2, 1}, {4, 5, 6, 1}};
  expect_rows({"0.0,1,2\n4,5,6\n", "x,y,z\n0,1,2\n4,5,6\n", "# x y z\n0 1 2\n4 5 6\n"}, counting);
  for (const char* text : {"0,1,2\n0,1,2\n4,5,6\n", "a,b,c\n0,1,2\n4,5,6\n"}) {
    EXPECT_EQ(rows_of(points_by({"1", "2", "3"}, text)), counting) << text;
  }
  EXPECT_EQ(rows_of(points_by({"2", "3", "4"}, "O 0 1 2\nH 4 5 6\n")), counting);
}

TEST(Columns, CountTheRowNamesOfR) {
  for (const char* text : {"\"x\" \"y\" \"z\" \"q\"\n\"1\" 1.5 -2 3 0.25\n\"2\" 4 5 6 -1\n",
                           "x\ty\tz\tq\nfirst\t1.5\t-2\t3\t0.25\nsecond\t4\t5\t6\t-1\n"}) {
    expect_choice(text, R"(1 "", 2 "x")", {"x", "y", "z", "q"}, charged);
    expect_choice(text, R"(1 "", 2 "x")", {"2", "3", "4", "5"}, charged);
  }
  expect_choice("V1 V2 V3\n1 1.5 -2 3\n2 4 5 6\n", "2 \"V1\"", {"V1", "V2", "V3"}, uncharged);
  expect_choice("x y z\n1.5 -2 3 0.25\n4 5 6 -1\n", "has 4 columns", {"1", "2", "3", "4"}, charged);
}

TEST(Columns, ReadTheFirstFrameOfXyz) {
  for (const std::string comment :
       {"", "water", "made by some program", "0 1", "10 10 10", "step 10 time 0.5",
        "i = 0, time = 0.000, E = -17.1", "Lattice=\"9 0 0 0 9 0 0 0 9\" Properties=pos:R:3"}) {
    const std::string frame = " 2\n" + comment + "\n O 1.5 -2 3\n H 4 5 6\n";
    expect_choice(frame + frame, "the columns are", {"2", "3", "4"}, uncharged);
    EXPECT_THAT(points_by({"2", "3", "4"}, frame + frame).note, HasSubstr("first frame"));
  }
  expect_choice("2\nwater\n8 1.5 -2 3\n1 4 5 6\n", "atomic number", {"2", "3", "4"}, uncharged);
}

TEST(Columns, ReadTheFirstFrameOfALammpsDump) {
  const auto frame = [](const std::string& names) {
    return "ITEM: TIMESTEP\n100\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS xy xz yz pp pp pp\n"
           "0 9 1\n0 9 0\n0 9 0\nITEM: ATOMS id type q " +
           names + "\n2 1 0.25 1.5 -2 3\n1 1 -1 4 5 6\n";
  };
  const Points points = points_in(frame("x y z") + frame("x y z"));
  EXPECT_EQ(rows_of(points), charged);
  EXPECT_THAT(points.note, HasSubstr("first frame"));
  expect_choice(frame("xu yu zu"), R"(3 "q", 4 "xu")", {"xu", "yu", "zu", "q"}, charged);
  expect_choice(frame("xs ys zs"), R"(3 "q", 4 "xs")", {"4", "5", "6", "3"}, charged);
}

TEST(Columns, SkipTheCountsOfMsms) {
  const std::string text =
      "# MSMS solvent excluded surface vertices for a.xyzr\n#vertex #sphere density probe_r\n"
      "2 1 1.00 1.50\n1.5 -2 3 0 0 1 0 1 2\n4 5 6 0 1 0 0 1 2\n";
  expect_choice(text, R"(1 "1.5", 2 "-2")", {"1", "2", "3"}, uncharged);
  EXPECT_THAT(points_by({"1", "2", "3"}, text).note, HasSubstr("line 3 is unlike the rows"));
}

TEST(Columns, RefuseAChoiceThatTheFileLacks) {
  const auto refused = [](const std::vector<std::string>& names, const char* cause) {
    EXPECT_THAT([&] { points_by(names, "a,b,c,c,e[1]\n1,2,3,4,5\n"); },
                test::fails_with(ErrorCode::invalid_argument, cause, R"(1 "a", 2 "b")"));
  };
  for (const char* z : {"d", "c", "0", "6", "e[2]"})
    refused({"a", "b", z}, "missing, or there twice");
  refused({"a", "1", "3"}, "two axes have the same column");
}

TEST(Columns, OfTargetsNeedNoCharge) {
  for (const char* text : {"tag,x,y,z\n1,1.5,-2,3\n2,4,5,6\n", "1.5 -2 3 nan\n4 5 6 nan\n"}) {
    EXPECT_EQ(rows_of(read_points(TemporaryFile(text).path(), {{}, true})), uncharged) << text;
  }
}

TEST(Columns, SayWhichOfManyColumnsTheyUse) {
  const std::string normals = "1.5 -2 3 0 0 1\n4 5 6 0 1 0\n";
  EXPECT_EQ(rows_in(normals), uncharged);
  EXPECT_THAT(points_in(normals).note, HasSubstr("are 1, 2 and 3 and every charge is 1"));
  EXPECT_EQ(points_in("1 2 3 4\n").note, "");
}

TEST(Columns, ReadBackEveryBitOfRandomRows) {
  Random random(1);
  for (const char* separator : {",", ";", "\t", " ", ", "}) {
    for (const char* ending : {"\n", "\r\n", "\r"}) {
      Rows rows(20);
      std::ostringstream text;
      text << std::setprecision(17);
      for (auto& row : rows) {
        for (double& value : row) {
          value = random.symmetric() * std::pow(10, 40 * random.symmetric());
          text << value << (&value == &row.back() ? ending : separator);
        }
      }
      EXPECT_EQ(rows_in(text.str()), rows) << text.str();
    }
  }
}

TEST(Columns, NameTheLineOfABadRow) {
  expect_refused("x,y,z\r\n1,2,3\r\n\r\n4,five,6\r\n", "line 4: y is \"five\", not a number");
  expect_refused("1,2,3\n4,,6\n", "line 2: y is missing");
  expect_refused("1,2,3,4\n4,5,6,nan\n", "line 2: the charge is \"nan\", not a finite");
  expect_refused("1,2,3\n4,5,1e999\n", "line 2: z is \"1e999\", not a finite");
  expect_refused("1 2 3\n#N/A 5 6\n", "line 2: x is \"#N/A\"");
  expect_refused("1 2 3\n#DIV/0! 5 6\n", "line 2: x is \"#DIV/0!\"");
  expect_refused("1 2 3 4\n5 6 7\n", "line 2: \"5 6 7\" has 3 columns, and line 1 has 4");
  expect_refused("1 2 3\n4 5 6 7\n", "line 2: \"4 5 6 7\" has 4 columns");
  expect_refused("1;2,5;3\n1.234;5;6\n", "line 2: x is \"1.234\", but the decimal mark on line 1");
  expect_refused("1,234.5\t2\t3\n", "line 1: x is \"1,234.5\"");
}

TEST(Columns, DoNotTakeABadFirstRowForATitle) {
  expect_refused("1,b,3\n4,5,6\n", "line 1: y is \"b\"");
  expect_refused("1,2\n4,5,6\n", "line 1: 2 values");
  expect_refused("x,y,z\n1,b,c\n4,5,6\n", "line 2: y is \"b\"");
  expect_refused("id,x,y,z,q\n1,2,3,4\n", "line 2: \"1,2,3,4\" has 4 columns, and line 1 has 5");
}

TEST(PointFile, IsRefusedWithItsNameAndTheCause) {
  const auto refused = [](const std::string& path, const char* cause) {
    EXPECT_THAT([&] { read_points(path); },
                test::fails_with(ErrorCode::invalid_argument, path, cause));
  };
  refused(::testing::TempDir() + "farfold-absent", "No such file");
  refused(::testing::TempDir(), "directory");
  refused(TemporaryFile("").path(), "no points");
  refused(TemporaryFile("x,y,z\n").path(), "no points");
  refused(TemporaryFile(std::string("\xFF\xFEx\0,\0", 6)).path(), "UTF-16");
  refused(TemporaryFile("ATOM 1 N ALA 1 0 0 0 1 0\n", "protein.pdb").path(), "convert it to PQR");
}

TEST(PointFile, IsRefusedPastEachLimit) {
  expect_refused(std::string(max_line_bytes + 1, '1'), "line 1: longer than 65536 bytes");
  std::string prose;
  for (std::size_t line = 0; line <= max_heading_lines; ++line) prose += "words\n";
  expect_refused(prose, "line 10001: no row of numbers");
  prose.clear();
  for (int line = 0; line < 257; ++line) prose += std::string(max_line_bytes, 'w') + "\n";
  expect_refused(prose, "line 257: no row of numbers");

  const TemporaryFile sparse("1 2 3\n");
  std::filesystem::resize_file(sparse.path(), max_file_bytes + 1);
  EXPECT_THAT([&] { read_points(sparse.path()); },
              test::fails_with(ErrorCode::invalid_argument, "16 GiB"));
}

}  // namespace
}  // namespace farfold::bench
