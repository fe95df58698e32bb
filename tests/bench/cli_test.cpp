#include <utility>

#include "bench/support.hpp"
#include "farfold/device.hpp"

namespace farfold::bench {
namespace {

using ::testing::HasSubstr;

void expect_refusal(const std::string& arguments, const std::string& message) {
  const Outcome outcome = run_bench(arguments);
  EXPECT_EQ(outcome.status, exit_refused) << arguments;
  EXPECT_EQ(outcome.out, "") << arguments;
  EXPECT_THAT(outcome.err, HasSubstr(message)) << arguments;
}

TEST(CommandLine, HelpListsTheFlags) {
  const Outcome outcome = run_bench("m2l --help");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("--no-reduced-precision"));
}

TEST(CommandLine, NamesABadValue) {
  expect_refusal("m2l --order 19", "--order: 19 is not a whole number from 2 to 18");
  expect_refusal("m2l --order 4.5", "--order: 4.5");
  expect_refusal("m2l --level 1", "--level: 1");
  expect_refusal("m2l --level 10", "--level: 10");
  expect_refusal("m2l --threads 0", "--threads: 0");
  expect_refusal("m2l --distribution cube --n 1e10", "--n: 1e10");
  expect_refusal("m2l --distribution cube --n 10 --leaf-size 0", "--leaf-size: 0");
  expect_refusal("m2l --distribution ring --n 10", "ring");
  expect_refusal("m2l --method gemm,fast", "fast");
  expect_refusal("m2l --precision f16", "f16");
  expect_refusal("m2l --device tpu", "tpu");
  expect_refusal("m2l --kernel coulomb", "--kernel: coulomb");
  expect_refusal("m2l --kernel yukawa", "needs a number");
  expect_refusal("m2l --kernel matern:1.5", "as in matern:NU,LENGTH");
  expect_refusal("m2l --kernel laplace:1", "takes no number");
  expect_refusal("m2l --kernel polyharmonic:1.5", "1, 2 or 3");
  expect_refusal("fmm --distribution cube --n 10 --period 1,1", "LX,LY,LZ");
  expect_refusal("fmm --distribution cube --n 10 --period 1,1,1 --kernel yukawa:9", "Ewald");
  expect_refusal("m2l --kernel gaussian:-1", "sigma");
  for (const std::string tolerance : {"0", "-1", "nan", "1", "small"}) {
    expect_refusal("m2l --tolerance=" + tolerance, "--tolerance: " + tolerance);
  }
}

TEST(CommandLine, RefusesFlagsThatDoNotGoTogether) {
  expect_refusal("", "give a command");
  expect_refusal("m2l --colour", "--colour");
  expect_refusal("m2l --level 3 --points file", "excludes");
  expect_refusal("m2l --points file --distribution cube --n 10", "excludes");
  expect_refusal("m2l --distribution cube", "requires --n");
  expect_refusal("m2l --n 10", "requires --distribution");
  expect_refusal("m2l --leaf-size 8", "requires --points");
}

TEST(CommandLine, RefusesProblemsThatCannotBeMeasured) {
  expect_refusal("m2l --device cpu --distribution cube --n 5", "no two cells are far apart");
  expect_refusal("m2l --device cpu --level 2 --order 3 --precision f32 --tolerance 1e-12",
                 "tolerance");
  expect_refusal("m2l --device cpu --level 9 --order 14 --precision f64", "the host has");
  const TemporaryFile file("1 2 3\n4 5 six\n");
  expect_refusal("m2l --device cpu --points " + file.path(), file.path() + ": line 2");
}

TEST(CommandLine, RefusesAnFmmThatCannotRun) {
  const std::string fmm = "fmm --device cpu --distribution cube --n 10 ";
  expect_refusal("fmm", "requires --points or --distribution");
  expect_refusal(fmm + "--rank 0", "--rank: 0");
  expect_refusal(fmm + "--samples 0", "--samples: 0");
  expect_refusal(fmm + "--target-fraction 2", "--target-fraction: 2");
  expect_refusal(fmm + "--derivatives", "requires --gradient");
  expect_refusal(fmm + "--precision f32 --tolerance 1e-12", "tolerance");
  const TemporaryFile file("1 2 3 1\n4 5 6 1e39\n");
  expect_refusal("fmm --device cpu --points " + file.path(), "point 2, 1e+39, needs --precision");
  expect_refusal(fmm + "--targets " + file.path() + "-absent", "-absent: No such file");
  expect_refusal(fmm + "--output " + file.path() + "/fields.npy", "Not a directory");
}

TEST(CommandLine, RefusesColumnsThatCannotServe) {
  for (const std::string columns : {"x,y", "x,y,z,q,w", ",y,z", "x,,z", "x,y,z,", "0,1,2"}) {
    expect_refusal("m2l --points file --columns " + columns, "--columns: " + columns + " is not");
  }
  expect_refusal("m2l --columns x,y,z", "--columns requires --points");
  expect_refusal("fmm --distribution cube --n 10 --columns x,y,z", "--points or --targets");
  expect_refusal("fmm --points file --target-columns x,y,z", "requires --targets");
  expect_refusal("fmm --points file --targets file --target-columns x,y,z,q", "is not X,Y,Z");
  const TemporaryFile file("a,b,c\n1,2,3\n");
  expect_refusal("m2l --device cpu --columns a,b,d --points " + file.path(),
                 "column \"d\" is missing");
}

TEST(CommandLine, ReadsSourcesAndTargetsByTheChosenColumns) {
  const TemporaryFile sources("w,a,b\n6,1,2\n", "sources");
  const TemporaryFile alike("b,a\n4,1\n", "alike");
  const TemporaryFile unlike("9 1 2 2\n", "unlike");
  const TemporaryFile output("", "fields.npy");
  for (const std::string& targets : {alike.path(), unlike.path() + " --target-columns 2,3,4"}) {
    const Outcome outcome =
        run_bench("fmm --device cpu --precision f64 --columns a,b,,w --gradient --points " +
                  sources.path() + " --output " + output.path() + " --targets " + targets);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    // A charge of 6 at a distance of 2.
    EXPECT_NEAR(rows_of(read_points(output.path())).at(0)[0], 3, 1e-12) << targets;
  }
}

TEST(CommandLine, LeavesTheOutputAloneWhenItRefuses) {
  const TemporaryFile file("earlier results");
  const std::string refused = "fmm --distribution cube --n 10 --kernel coulomb --output ";
  expect_refusal(refused + file.path(), "coulomb");
  expect_refusal(refused + file.path() + "-new", "coulomb");
  EXPECT_EQ(std::filesystem::file_size(file.path()), 15);
  EXPECT_FALSE(std::filesystem::exists(file.path() + "-new"));
}

TEST(CommandLine, RefusesAGpuWhereThereIsNone) {
  if (Device::cuda_count() > 0) GTEST_SKIP() << "there is a GPU";
  expect_refusal("m2l --device cuda", "CUDA");
}

}  // namespace
}  // namespace farfold::bench
