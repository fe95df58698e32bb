#include <cmath>
#include <iomanip>
#include <nlohmann/json.hpp>

#include "bench/support.hpp"
#include "machine/counting_allocator.hpp"
#include "support/devices.hpp"

namespace farfold::bench {
namespace {

using ::testing::HasSubstr;
using ::testing::SizeIs;
using Json = nlohmann::json;

std::string as_text(const Points& points) {
  std::ostringstream text;
  text << std::setprecision(17);
  for (std::size_t i = 0; i < points.charges.size(); ++i) {
    const auto [x, y, z] = points.positions[i];
    text << x << ' ' << y << ' ' << z << ' ' << points.charges[i] << '\n';
  }
  return text.str();
}

/// 1/r and its gradient, by a plain loop.
Rows sum_by_hand(const Points& sources, const Points& targets) {
  Rows rows;
  for (const auto& [tx, ty, tz] : targets.positions) {
    auto& [u, ux, uy, uz] = rows.emplace_back();
    const double* charge = sources.charges.data();
    for (const auto& [sx, sy, sz] : sources.positions) {
      const double q = *charge++;
      const double r =
          std::sqrt((tx - sx) * (tx - sx) + (ty - sy) * (ty - sy) + (tz - sz) * (tz - sz));
      if (r == 0) continue;
      u += q / r;
      ux -= q * (tx - sx) / (r * r * r);
      uy -= q * (ty - sy) / (r * r * r);
      uz -= q * (tz - sz) / (r * r * r);
    }
  }
  return rows;
}

/// The relative L2 error of the columns from `first` up to `last`.
double error_of(const Rows& rows, const Rows& exact, int first, int last) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    for (int column = first; column < last; ++column) {
      error = std::hypot(error, rows.at(i)[column] - exact[i][column]);
      norm = std::hypot(norm, exact[i][column]);
    }
  }
  return error / norm;
}

class FmmBench : public test::DeviceTest {
 protected:
  static Outcome run_fmm(const std::string& flags) {
    return run_bench("fmm --device " + GetParam() + " " + flags);
  }

  static Json result_of(const std::string& flags) {
    const Outcome outcome = run_fmm("--json " + flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(outcome.out);
  }

  const TemporaryFile output{"", "fields.npy"};
};

TEST_P(FmmBench, ReportsEveryFigure) {
  const Json result = result_of(
      "--distribution plummer --n 5000 --leaf-size 32 --tolerance 1e-3 --gradient --direct "
      "--target-fraction 0.01");
  EXPECT_EQ(result.at("device"), GetParam());
  EXPECT_EQ(result.at("precision"), "f32");
  EXPECT_EQ(result.at("n"), 5000);
  EXPECT_EQ(result.at("tolerance"), 1e-3);
  EXPECT_EQ(result.at("checked_targets"), 1000);
  EXPECT_EQ(result.at("subset_targets"), 50);
  EXPECT_EQ(result.at("direct_targets"), 5000);
  for (const char* key : {"setup_seconds", "tree_seconds", "seconds", "subset_seconds",
                          "direct_seconds", "error", "gradient_error", "subset_error", "pairs"}) {
    EXPECT_GT(result.at(key).get<double>(), 0) << key;
  }
  for (const char* stage : {"gather", "p2m", "m2m", "m2l", "l2l", "l2p", "p2p"}) {
    EXPECT_GT(result.at("stages").at(stage).get<double>(), 0) << stage;
  }
  // The plan copies the points and the charges at least.
  EXPECT_GT(result.at("peak_bytes"), 5000 * 16);
  // Plummer's is 3 pi / 32, and 5000 bodies give it to about 1%.
  EXPECT_NEAR(result.at("energy").get<double>(), 0.2945, 0.012);
}

TEST_P(FmmBench, WritesTheFieldsAtTargetsAndStatesTheirTrueErrors) {
  const Points targets = generate_points("sphere", 200);
  const TemporaryFile file(as_text(targets));
  const Json result = result_of(
      "--distribution cube --n 3000 --leaf-size 16 --precision f64 --gradient --targets " +
      file.path() + " --output " + output.path());
  const Rows rows = rows_of(read_points(output.path()));
  const Rows exact = sum_by_hand(generate_points("cube", 3000), targets);
  ASSERT_THAT(rows, SizeIs(200));
  EXPECT_NEAR(result.at("error").get<double>() / error_of(rows, exact, 0, 1), 1, 1e-4);
  EXPECT_NEAR(result.at("gradient_error").get<double>() / error_of(rows, exact, 1, 4), 1, 1e-4);
  EXPECT_TRUE(result.at("energy").is_null());
}

TEST_P(FmmBench, ChecksComponentsSidesAndPeriods) {
  for (const std::string flags :
       {"--kernel helmholtz:3,1 --rhs 3", "--kernel stresslet", "--kernel stokeslet --period 1,1,1",
        "--period 1,1,0 --rhs 2", "--period 1,0,0,0.5,1,0,-0.25,0.5,1"}) {
    const Json result = result_of(
        "--distribution cube --n 1200 --leaf-size 16 --tolerance 1e-2 --gradient "
        "--samples 100 " +
        flags);
    EXPECT_GT(result.at("pairs"), 0) << flags;
    EXPECT_GT(result.at("error").get<double>(), 0) << flags;
    EXPECT_LT(result.at("gradient_error").get<double>(), 0.1) << flags;
  }
}

TEST_P(FmmBench, WritesAColumnForEachRealOfEachSide) {
  // The charges are (2, -3) and (-3, 2) on both sides, and K is 1 / 4.
  const TemporaryFile file("0 0 0 2\n0 4 0 -3\n");
  result_of("--kernel helmholtz:0 --rhs 2 --precision f64 --points " + file.path() + " --output " +
            output.path());
  EXPECT_EQ(rows_of(read_points(output.path())),
            (Rows{{-0.75, 0.5, -0.75, 0.5}, {0.5, -0.75, 0.5, -0.75}}));
}

TEST_P(FmmBench, KeepsTheDetailOfAFilesPointsInFloat) {
  // Floats are 0.5 apart here.
  Points points = generate_points("cube", 1500);
  for (auto& position : points.positions) position[1] += 7.7e6;
  const TemporaryFile file(as_text(points));
  const Json result = result_of("--precision f32 --leaf-size 16 --gradient --points " +
                                file.path() + " --output " + output.path());
  EXPECT_GT(result.at("pairs"), 0);
  EXPECT_LT(error_of(rows_of(read_points(output.path())), sum_by_hand(points, points), 0, 1), 1e-4);
}

TEST_P(FmmBench, GivesTheEnergyAndOneColumnWithoutTheGradient) {
  const TemporaryFile file("0 0 0 2\n0 4 0 -3\n");
  const Json result =
      result_of("--precision f64 --points " + file.path() + " --output " + output.path());
  EXPECT_NEAR(result.at("energy").get<double>(), -1.5, 1e-12);
  EXPECT_TRUE(result.at("gradient_error").is_null());

  std::ifstream written(output.path(), std::ios::binary);
  std::string header(128, ' ');
  std::array<double, 3> values{};
  written.read(header.data(), std::ssize(header));
  written.read(reinterpret_cast<char*>(values.data()), sizeof(values));
  EXPECT_THAT(header, HasSubstr("'shape': (2, 1)"));
  EXPECT_EQ(written.gcount(), 2 * sizeof(double));
  EXPECT_NEAR(values[0], -0.75, 1e-12);
  EXPECT_NEAR(values[1], 0.5, 1e-12);
}

TEST_P(FmmBench, PrintsItsTableButFailsWhenAChosenRankIsTooLow) {
  const Outcome outcome =
      run_fmm("--distribution cube --n 3000 --tolerance 1e-5 --order 8 --rank 16 --leaf-size 16");
  EXPECT_EQ(outcome.status, exit_inaccurate);
  EXPECT_THAT(outcome.out, HasSubstr("M2L: order 8,"));
  EXPECT_THAT(outcome.out, HasSubstr("\n  p2p "));
  EXPECT_THAT(outcome.err, HasSubstr("is not within the tolerance 1e-05"));
}

TEST_P(FmmBench, CountsTheMostMemoryThatWasInUseAtOnce) {
  const auto machine = make_machine(device());
  CountingAllocator counter(*machine);
  void* const first = counter.allocate(1000);
  void* const second = counter.allocate(200);
  counter.deallocate(first, 1000);
  counter.deallocate(counter.allocate(500), 500);
  counter.deallocate(second, 200);
  EXPECT_EQ(counter.peak_bytes(), 1200);
}

FARFOLD_ON_EACH_DEVICE(FmmBench);

}  // namespace
}  // namespace farfold::bench
