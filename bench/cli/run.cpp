#include "cli/run.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <limits>
#include <new>

#include "input/number.hpp"
#include "input/points.hpp"
#include "m2l/command.hpp"
#include "options.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

constexpr int max_threads = 1024;
/// The deepest full level within `max_cells`.
constexpr int max_full_level = 9;

const std::vector<Method> every_method = {Method::reference, Method::gemv,   Method::gemv_batched,
                                          Method::gemm,      Method::folded, Method::automatic};

/// A flag for a whole number, which may be written as 1e7.
template <class Integer>
CLI::Option* add_integer(CLI::App& app, const std::string& flag, Integer& value, std::int64_t low,
                         std::int64_t high, const std::string& help) {
  const auto store = [flag, low, high, &value](const std::string& text) {
    const double number = parse_number(text).value_or(std::numeric_limits<double>::quiet_NaN());
    if (number != std::floor(number) || number < static_cast<double>(low) ||
        number > static_cast<double>(high)) {
      refuse(flag, ": ", text, " is not a whole number from ", low, " to ", high);
    }
    value = static_cast<Integer>(number);
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name("INT");
}

void add_common_flags(CLI::App& app, CommonOptions& options) {
  const auto store_tolerance = [&options](const std::string& text) {
    options.tolerance = parse_number(text).value_or(0);
    if (!(options.tolerance > 0 && options.tolerance < 1)) {
      refuse("--tolerance: ", text, " is not a number between 0 and 1");
    }
  };
  app.add_option("--kernel", options.kernel,
                 "laplace (default), yukawa:KAPPA, gaussian:SIGMA or plummer:EPSILON");
  app.add_option_function<std::string>("--tolerance", store_tolerance,
                                       "Relative L2 error (default 1e-4)")
      ->type_name("FLOAT");
  app.add_option("--precision", options.precision, "Default f32")
      ->check(CLI::IsMember({"f32", "f64"}));
  app.add_option("--device", options.device, "Default: the GPU if there is one")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  add_integer(app, "--threads", options.threads, 1, max_threads, "CPU threads (default: all)");
  app.add_flag("--json", options.json, "Print one JSON object a line");
}

void add_point_flags(CLI::App& app, PointOptions& options) {
  auto* file = app.add_option_function<std::string>(
      "--points", [&options](const std::string& path) { options.file = path; },
      "A PQR, NPY or text file: x, y, z and an optional charge");
  auto* distribution = app.add_option_function<std::string>(
      "--distribution", [&options](const std::string& name) { options.distribution = name; },
      "Generate the points");
  auto* count = add_integer(app, "--n", options.count, 1, max_points, "Points to generate");
  file->type_name("FILE")->excludes(distribution)->excludes(count);
  distribution->check(CLI::IsMember({"cube", "sphere", "plummer"}))->needs(count);
  count->needs(distribution);
}

void add_method_flag(CLI::App& app, std::vector<Method>& methods) {
  std::vector<std::string> names = {"all"};
  for (const Method method : every_method) names.emplace_back(to_string(method));
  const auto store = [&methods](const std::vector<std::string>& chosen) {
    const auto has = [&](std::string_view name) { return std::ranges::count(chosen, name) > 0; };
    methods = every_method;
    if (!has("all")) std::erase_if(methods, [&](Method method) { return !has(to_string(method)); });
  };
  app.add_option_function<std::vector<std::string>>(
         "--method", store, "One, or several with commas (default automatic)")
      ->delimiter(',')
      ->check(CLI::IsMember(names));
}

CLI::App& add_m2l_command(CLI::App& program, M2LCommand& command) {
  CLI::App& app = *program.add_subcommand("m2l", "Time and check the M2L step");
  auto* level = add_integer(app, "--level", command.level, 2, max_full_level,
                            "One full level (default 5, where no points are given)");
  add_point_flags(app, command.points);
  auto* leaf_size = add_integer(app, "--leaf-size", command.leaf_size, 1, max_points,
                                "The most points in a leaf (default 32)");
  level->excludes("--points")->excludes("--distribution");
  add_integer(app, "--order", command.order, min_order, max_order, "Nodes an axis (default 6)");
  add_method_flag(app, command.methods);
  app.add_flag_callback(
      "--no-reduced-precision", [&command] { command.reduced_precision = false; },
      "Keep every mode in the plan's precision");
  add_common_flags(app, command.common);
  app.callback([leaf_size, &command] {
    if (leaf_size->count() > 0 && !command.points.given()) {
      refuse("--leaf-size requires --points or --distribution");
    }
  });
  return app;
}

int dispatch(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err) {
  CLI::App program("Times farfold and checks its results.", "farfold-bench");
  M2LCommand m2l;
  const CLI::App& m2l_app = add_m2l_command(program, m2l);
  try {
    program.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    return program.exit(request, out, err);
  }
  if (!m2l_app.parsed()) refuse("give a command, as in: farfold-bench m2l --method all");
  return run_m2l(m2l, out, err) ? 0 : exit_inaccurate;
}

}  // namespace

int run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err) {
  try {
    return dispatch(arguments, out, err);
  } catch (const std::bad_alloc&) {
    err << "farfold-bench: the host ran out of memory\n";
  } catch (const std::exception& error) {
    err << "farfold-bench: " << error.what() << '\n';
  }
  return exit_refused;
}

}  // namespace farfold::bench
