// C against C++, option by option.

#include "../../bindings/c/options.hpp"

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <set>
#include <string>

namespace farfold::c {
namespace {

using testing::PrintToString;
using Values = std::map<std::string, std::string>;

std::string text(const auto& value) { return PrintToString(value); }
std::string text(const Period& period) { return PrintToString(period.vectors()); }
std::string text(Stream stream) { return PrintToString(stream.handle()); }
std::string text(const std::optional<Device>& device) { return device ? device->name() : "none"; }

Values values_of(const auto& options) {
  Values values;
  for_each_option(options, [&](std::string_view name, const auto& value) {
    values[std::string(name)] = text(value);
  });
  return values;
}

/// Gives an option another value than its default, in C++ and in a field of C.
class Change {
 public:
  Change(const char* type, void* fields, std::string_view name)
      : type_(type), fields_(fields), name_(name) {}

  farfold_status operator()(double& option) const {
    option = 0.375;
    return farfold_options_set(type_, fields_, name_.c_str(), farfold_in_f64(&option, 1));
  }
  farfold_status operator()(std::array<double, 3>& option) const {
    option = {1, 2, 3};
    return farfold_options_set(type_, fields_, name_.c_str(), farfold_in_f64(option.data(), 3));
  }
  farfold_status operator()(Period& option) const {
    std::array<double, 3> lengths{};
    const farfold_status status = (*this)(lengths);
    option = lengths;
    return status;
  }
  farfold_status operator()(bool& option) const {
    option = !option;
    return set(name_, option) == FARFOLD_SUCCESS ? FARFOLD_SUCCESS : set("skip_" + name_, !option);
  }
  farfold_status operator()(Method& option) const {
    option = Method::gemm;
    return set(name_, FARFOLD_METHOD_GEMM);
  }
  farfold_status operator()(Stream& option) const {
    option = static_cast<farfold_stream>(fields_);  // any address
    return set(name_, reinterpret_cast<std::intptr_t>(fields_));
  }
  farfold_status operator()(std::optional<Device>& option) const {
    static const farfold_device cpu{Device::cpu()};
    option = cpu.value;
    return set(name_, reinterpret_cast<std::intptr_t>(&cpu));
  }
  farfold_status operator()(StageSeconds*& /*option*/) const { return set(name_, 0); }
  farfold_status operator()(auto& integer) const {
    integer = 77;
    return set(name_, 77);
  }

 private:
  [[nodiscard]] farfold_status set(const std::string& field, std::int64_t value) const {
    return farfold_options_set(type_, fields_, field.c_str(), farfold_in_i64(&value, 1));
  }

  const char* type_;
  void* fields_;
  std::string name_;
};

/// Returns the options that C lacks.
template <class Options, class Struct>
std::set<std::string> compare(const char* type, const Struct& initial) {
  SCOPED_TRACE(type);
  Struct by_name;
  EXPECT_EQ(farfold_options_init(type, &by_name, sizeof by_name), FARFOLD_SUCCESS);
  EXPECT_EQ(by_name.struct_size, sizeof by_name);
  EXPECT_EQ(values_of(options_of(&initial)), values_of(Options{}));
  EXPECT_EQ(values_of(options_of(&by_name)), values_of(Options{}));
  EXPECT_EQ(values_of(options_of(static_cast<const Struct*>(nullptr))), values_of(Options{}));

  std::set<std::string> lacking;
  Options options;
  for_each_option(options, [&](std::string_view name, auto& option) {
    const auto before = option;
    Struct fields = initial;
    if (Change(type, &fields, name)(option) == FARFOLD_SUCCESS) {
      EXPECT_EQ(values_of(options_of(&fields)), values_of(options)) << name;
    } else {
      lacking.insert(std::string(type) + "." + std::string(name));
    }
    option = before;
  });
  return lacking;
}

TEST(Options, CHasEachWithItsDefault) {
  std::set<std::string> lacking;
#define COMPARE(Options, Struct, TABLE) \
  lacking.merge(compare<Options, Struct>(#Struct, FARFOLD_INIT(Struct, TABLE)));
  FARFOLD_EACH_STRUCT(COMPARE)
  // docs/c.md lists these.
  EXPECT_EQ(lacking, (std::set<std::string>{"farfold_fmm_apply_options.seconds",
                                            "farfold_octree_options.device"}));
}

TEST(Options, CHasLatticeVectorsInPlaceOfLengths) {
  const auto check = [](auto fields) {
    std::iota(fields.period_vectors, fields.period_vectors + 9, 1);
    EXPECT_EQ(options_of(&fields).period, Period({1, 2, 3}, {4, 5, 6}, {7, 8, 9}));
    fields.period[1] = 1;
    EXPECT_THROW(options_of(&fields), Error);
    fields.struct_size = offsetof(decltype(fields), period_vectors);
    EXPECT_EQ(options_of(&fields).period, Period(0, 1, 0));
  };
  check(farfold_fmm_options FARFOLD_FMM_OPTIONS_INIT);
  check(farfold_direct_sum_options FARFOLD_DIRECT_SUM_OPTIONS_INIT);
}

TEST(Options, APeriodIsWrittenAndReadAsThreeLengths) {
  using Lengths = std::array<double, 3>;
  const Lengths lengths{1, 2, 0};
  EXPECT_EQ(FmmOptions{.period = lengths}.period, lengths);
  EXPECT_EQ((FmmOptions{.period = {1, 2, 0}}.period), lengths);
  FmmOptions options{.period = {{1, 2, 3}}};
  options.period[2] = 0;
  const Lengths read = options.period;
  EXPECT_EQ(read, lengths);

  options.period = {{1, 0, 0}, {1, 2, 0}, {}};
  EXPECT_THROW((void)InteractionOptions{.period = options.period}, Error);
}

// C alone has a field for lattice vectors.
#undef FARFOLD_FMM_OPTIONS_IN_C
#undef FARFOLD_DIRECT_SUM_OPTIONS_IN_C
#define FARFOLD_FMM_OPTIONS_IN_C FARFOLD_FMM_OPTIONS
#define FARFOLD_DIRECT_SUM_OPTIONS_IN_C FARFOLD_DIRECT_SUM_OPTIONS

// No other language would hear of a member that is written into the struct.
TEST(Options, AllMembersAreInTheTables) {
#define EMPTY(kind, name, value) {},
// NOLINTBEGIN(bugprone-macro-parentheses): a type
#define COUNT(Options, Struct, TABLE)                            \
  []<class T>(const T&) {                                        \
    EXPECT_TRUE((requires { T{TABLE(EMPTY)}; })) << #Options;    \
    EXPECT_FALSE((requires { T{TABLE(EMPTY){}}; })) << #Options; \
  }(Options{});
  // NOLINTEND(bugprone-macro-parentheses)
  FARFOLD_EACH_STRUCT(COUNT)
}

}  // namespace
}  // namespace farfold::c
