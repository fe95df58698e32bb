#include <algorithm>
#include <limits>

#include "bench/support.hpp"

namespace farfold::bench {
namespace {

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

/// What `numpy.save` writes before the data.
std::string header(const std::string& descr, const std::string& shape, bool fortran = false,
                   char version = 1) {
  std::string text = "{'descr': " + descr + ", 'fortran_order': " + (fortran ? "True" : "False") +
                     ", 'shape': " + shape + ", }";
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  text.resize(119 - length_bytes, ' ');
  text += '\n';
  return std::string("\x93NUMPY") + version + '\0' +
         bytes_of({text.size()}).substr(0, length_bytes) + text;
}

const std::string six_doubles = bytes_of<double>({1, 2, 3, 4, 5, 6});
const Rows two_points = {{1, 2, 3, 1}, {4, 5, 6, 1}};

TEST(Npy, ReadsFloatsAndIntegers) {
  EXPECT_EQ(rows_in(header("'<f8'", "(2, 3)") + six_doubles), two_points);
  EXPECT_EQ(rows_in(header("'<f4'", "(1, 4)") + bytes_of<float>({1, 2, 3, -0.5})),
            (Rows{{1, 2, 3, -0.5}}));
  EXPECT_EQ(rows_in(header("'<i8'", "(1, 3)") + bytes_of<std::int64_t>({-1, 2, 3})),
            (Rows{{-1, 2, 3, 1}}));
  EXPECT_EQ(rows_in(header("'|u1'", "(1, 3)") + "\xFF\x02\x03"), (Rows{{255, 2, 3, 1}}));
}

TEST(Npy, ReadsFortranOrderBigEndianAndLaterVersions) {
  EXPECT_EQ(rows_in(header("'<f8'", "(2, 4)", true) + bytes_of<double>({1, 5, 2, 6, 3, 7, 4, 8})),
            (Rows{{1, 2, 3, 4}, {5, 6, 7, 8}}));
  std::string swapped = bytes_of<double>({6, 5, 4, 3, 2, 1});
  std::ranges::reverse(swapped);
  EXPECT_EQ(rows_in(header("'>f8'", "(2, 3)") + swapped), two_points);
  EXPECT_EQ(rows_in(header("'<f8'", "(2, 3)", false, 2) + six_doubles), two_points);
}

TEST(Npy, ReadsTheChosenColumns) {
  const auto read = [](const std::string& start, const std::vector<std::string>& names) {
    return rows_of(read_points(TemporaryFile(start + six_doubles).path(), {names}));
  };
  EXPECT_EQ(read(header("'<f8'", "(1, 6)"), {"4", "5", "6", "2"}), (Rows{{4, 5, 6, 2}}));
  EXPECT_EQ(read(header("'<f8'", "(2, 3)", true), {"2", "3", "", "1"}),
            (Rows{{3, 5, 0, 1}, {4, 6, 0, 2}}));
  for (const char* z : {"z", "4"}) {
    EXPECT_THAT([&] { read(header("'<f8'", "(2, 3)"), {"1", "2", z}); },
                test::fails_with(ErrorCode::invalid_argument, "positions 1 to 3"));
  }
}

TEST(Npy, RefusesOtherArrays) {
  for (const char* shape : {"(6,)", "(3, 2)", "(1, 2, 3)", "(-2, 3)", "()"}) {
    expect_refused(header("'<f8'", shape) + six_doubles, "must be (n, 3) or (n, 4)");
  }
  expect_refused(header("'<c16'", "(1, 3)") + six_doubles, "type is \"<c16\"");
  expect_refused(header("'|O'", "(1, 3)"), "type is \"|O\"");
  expect_refused(header("[('x', '<f8')]", "(6,)") + six_doubles, "structured");
  expect_refused(header("'<f8'", "(0, 3)"), "no points");
  expect_refused(header("'<f8'", "(2, 3)", false, 4), "version 4");
  expect_refused(header("'<f8'", "(1000000001, 3)"), "over the limit");
  expect_refused(header("'<f8'", "(1000000000, 3)") + six_doubles, "end after 6 of 3000000000");
}

TEST(Npy, NamesTheRowOfAValueThatIsNotFinite) {
  const double infinity = std::numeric_limits<double>::infinity();
  expect_refused(header("'<f8'", "(2, 3)") + bytes_of<double>({1, 2, 3, 4, infinity, 6}),
                 "row 1 (from 0): y is inf");
}

TEST(Npy, RefusesAFileCutAnywhere) {
  const std::string whole = header("'<f8'", "(2, 3)") + six_doubles;
  for (std::size_t length = 1; length < whole.size(); ++length) {
    expect_refused(whole.substr(0, length), length < 128 ? "cut short" : "the data end");
  }
}

}  // namespace
}  // namespace farfold::bench
