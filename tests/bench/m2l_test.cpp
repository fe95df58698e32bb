#include <nlohmann/json.hpp>

#include "bench/support.hpp"
#include "support/devices.hpp"

namespace farfold::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Json = nlohmann::json;

/// Ordered pairs of cells whose parents touch, less those that touch themselves.
std::int64_t pairs_of_full_level(int level) {
  const std::int64_t across = std::int64_t{1} << level;
  const auto cube = [](std::int64_t n) { return n * n * n; };
  return cube(6 * across - 8) - cube(3 * across - 2);
}

class Bench : public test::DeviceTest {
 protected:
  static std::vector<Json> results(const std::string& flags) {
    const Outcome outcome = run_bench("m2l --json --device " + GetParam() + " " + flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::istringstream lines(outcome.out);
    std::vector<Json> objects;
    for (std::string line; std::getline(lines, line);) objects.push_back(Json::parse(line));
    return objects;
  }

  /// An error of exactly 0 would mean that the check compared nothing.
  static void expect_accurate(const Json& result) {
    EXPECT_GT(result.at("error").get<double>(), 0) << result;
    EXPECT_LE(result.at("error").get<double>(), result.at("tolerance").get<double>()) << result;
  }
};

TEST_P(Bench, PrintsAnObjectForEachMethod) {
  std::vector<std::string> methods;
  for (const Json& result : results("--level 2 --order 4 --tolerance 1e-3 --method all")) {
    methods.push_back(result.at("method"));
    const Json expected = {{"device", GetParam()}, {"precision", "f32"},
                           {"order", 4},           {"tolerance", 1e-3},
                           {"cells", 64},          {"pairs", pairs_of_full_level(2)},
                           {"timed_cells", 64},    {"checked_cells", 64}};
    for (const auto& item : expected.items()) EXPECT_EQ(result.at(item.key()), item.value());
    for (const char* key : {"rank", "setup_seconds", "seconds", "repeats"}) {
      EXPECT_GT(result.at(key).get<double>(), 0) << key;
    }
    EXPECT_TRUE(result.at("scratch_bytes").is_number_unsigned());
    EXPECT_DOUBLE_EQ(result.at("ns_per_cell"), 1e9 * result.at("seconds").get<double>() / 64);
    expect_accurate(result);
  }
  EXPECT_THAT(methods,
              ElementsAre("reference", "gemv", "gemv_batched", "gemm", "folded", "automatic"));
}

TEST_P(Bench, ChecksATreeWithAKernelThatDiffersByLevel) {
  const auto both = results(
      "--distribution plummer --n 2e3 --leaf-size 16 --kernel yukawa:0.1 --order 3 "
      "--tolerance 1e-3 --precision f64 --method gemm,folded");
  ASSERT_EQ(both.size(), 2);
  for (const Json& result : both) expect_accurate(result);
}

TEST_P(Bench, ChecksAKernelWhoseSidesDifferInComponents) {
  expect_accurate(results("--level 2 --kernel stresslet --order 3 --tolerance 1e-3").at(0));
}

TEST_P(Bench, TimesASlowMethodOnAStatedSample) {
  const Json result = results("--level 5 --order 3 --method reference --threads 1").at(0);
  EXPECT_EQ(result.at("pairs"), pairs_of_full_level(5));
  EXPECT_LT(result.at("timed_cells"), result.at("cells"));
  expect_accurate(result);
}

TEST_P(Bench, KeepsEveryModeInFullPrecisionOnRequest) {
  const Json result = results("--level 2 --order 4 --tolerance 1e-3 --no-reduced-precision").at(0);
  EXPECT_EQ(result.at("full_precision_rank"), result.at("rank"));
  expect_accurate(result);
}

TEST_P(Bench, PrintsATableForAFile) {
  std::ostringstream lattice;
  for (int i = 0; i < 64; ++i) {
    lattice << i / 16 << ',' << i / 4 % 4 << ',' << i % 4 << ',' << i % 3 - 0.5 << '\n';
  }
  const TemporaryFile file(lattice.str());
  const Outcome outcome = run_bench("m2l --order 3 --tolerance 1e-2 --leaf-size 1 --device " +
                                    GetParam() + " --points " + file.path());
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("73 cells, " + std::to_string(pairs_of_full_level(2))));
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("\nautomatic .* chose (gemm|folded)"));
}

TEST_P(Bench, FailsWhenAResultOverflows) {
  const TemporaryFile file("0 0 0 1e38\n1e-9 0 0 1e38\n2e-9 0 0 1e38\n3e-9 0 0 1e38\n");
  const Outcome outcome = run_bench("m2l --order 3 --tolerance 1e-2 --leaf-size 1 --device " +
                                    GetParam() + " --points " + file.path());
  EXPECT_EQ(outcome.status, exit_refused);
  EXPECT_THAT(outcome.err, HasSubstr("overflow"));
}

FARFOLD_ON_EACH_DEVICE(Bench);

}  // namespace
}  // namespace farfold::bench
