#include "cli/run.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <limits>
#include <new>

#include "fmm/command.hpp"
#include "input/fields.hpp"
#include "input/points.hpp"
#include "m2l/command.hpp"
#include "options.hpp"
#include "physics.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

constexpr int max_threads = 1024;
/// The deepest full level within `max_cells`.
constexpr int max_full_level = 9;
constexpr int max_rhs = 1024;
constexpr int max_rank = max_order * max_order * max_order;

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

/// A flag for a number strictly between 0 and 1.
void add_fraction(CLI::App& app, const std::string& flag, double& value, const std::string& help) {
  const auto store = [flag, &value](const std::string& text) {
    value = parse_number(text).value_or(0);
    if (!(value > 0 && value < 1)) refuse(flag, ": ", text, " is not a number between 0 and 1");
  };
  app.add_option_function<std::string>(flag, store, help)->type_name("FLOAT");
}

CLI::Option* add_file(CLI::App& app, const std::string& flag, std::optional<std::string>& path,
                      const std::string& help) {
  const auto store = [&path](const std::string& text) { path = text; };
  return app.add_option_function<std::string>(flag, store, help)->type_name("FILE");
}

CLI::Option* add_columns(CLI::App& app, const std::string& flag, std::vector<std::string>& columns,
                         bool with_charge, const std::string& help) {
  const std::string form = with_charge ? "X,Y,Z[,Q]" : "X,Y,Z";
  const auto store = [flag, form, with_charge, &columns](const std::string& text) {
    const Fields fields = split(text, ',');
    bool valid = fields.size() == 3 || (with_charge && fields.size() == 4);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      valid = valid && fields[i] != "0" && (i == 2 || !fields[i].empty());
    }
    if (!valid) refuse(flag, ": ", text, " is not ", form, ", each a name or a position from 1");
    columns.assign(fields.begin(), fields.end());
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name(form);
}

void add_common_flags(CLI::App& app, CommonOptions& options) {
  app.add_option("--kernel", options.kernel, "One of " + kernel_names() + " (default laplace)");
  add_fraction(app, "--tolerance", options.tolerance, "Relative L2 error (default 1e-4)");
  app.add_option("--precision", options.precision, "Default f32")
      ->check(CLI::IsMember({"f32", "f64"}));
  app.add_flag_callback(
      "--no-reduced-precision", [&options] { options.reduced_precision = false; },
      "Keep every mode in that precision");
  app.add_option("--device", options.device, "Default: the GPU if there is one")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  add_integer(app, "--threads", options.threads, 1, max_threads, "CPU threads (default: all)");
  app.add_flag("--json", options.json, "Print one JSON object a line");
}

void add_point_flags(CLI::App& app, PointOptions& options) {
  auto* file = add_file(app, "--points", options.file,
                        "A PQR, NPY or text file: x, y, z and an optional charge");
  add_columns(app, "--columns", options.columns, true,
              "The file's columns, by name or by position from 1; an empty Z means z = 0");
  auto* distribution = app.add_option_function<std::string>(
      "--distribution", [&options](const std::string& name) { options.distribution = name; },
      "Generate the points");
  auto* count = add_integer(app, "--n", options.count, 1, max_points, "Points to generate");
  file->excludes(distribution)->excludes(count);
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

void add_period_flag(CLI::App& app, Period& period) {
  const auto store = [&period](const std::string& text) {
    const std::vector<double> numbers = parse_numbers(text).value_or(std::vector<double>());
    if (numbers.size() != 3 && numbers.size() != 9)
      refuse("--period: ", text, " is neither LX,LY,LZ nor the nine numbers of three vectors");
    const auto three = [&](std::size_t first) {
      return Period::Vector{numbers[first], numbers[first + 1], numbers[first + 2]};
    };
    period = numbers.size() == 3 ? Period(three(0)) : Period(three(0), three(3), three(6));
  };
  app.add_option_function<std::string>(
         "--period", store,
         "Repeat space by three lengths, or three lattice vectors; 0 leaves an axis open")
      ->type_name("LX,LY,LZ");
}

CLI::App& add_m2l_command(CLI::App& program, M2LCommand& command) {
  CLI::App& app = *program.add_subcommand("m2l", "Time and check the M2L step");
  auto* level = add_integer(app, "--level", command.level, 2, max_full_level,
                            "One full level (default 5, where no points are given)");
  add_point_flags(app, command.points);
  auto* leaf_size = add_integer(app, "--leaf-size", command.leaf_size, 1, max_points,
                                "The most points in a leaf (default 32)");
  level->excludes("--points")->excludes("--distribution");
  app.get_option("--columns")->needs("--points");
  add_integer(app, "--order", command.order, min_order, max_order, "Nodes an axis (default 6)");
  add_method_flag(app, command.methods);
  app.add_flag("--mpi", command.mpi, "Share the cells among the ranks that mpirun started");
  add_common_flags(app, command.common);
  app.callback([leaf_size, &command] {
    if (leaf_size->count() > 0 && !command.points.given()) {
      refuse("--leaf-size requires --points or --distribution");
    }
  });
  return app;
}

CLI::App& add_fmm_command(CLI::App& program, FmmCommand& command) {
  CLI::App& app = *program.add_subcommand("fmm", "Time and check the whole FMM");
  add_point_flags(app, command.points);
  add_file(app, "--targets", command.targets, "Points to evaluate at (default: the sources)");
  add_columns(app, "--target-columns", command.target_columns, false,
              "The columns of the targets' file (default: those of --columns)")
      ->needs("--targets");
  auto* gradient = app.add_flag("--gradient", command.gradient, "Compute the gradient too");
  app.add_flag("--derivatives", command.derivatives,
               "Make the first guess of the order for gradients")
      ->needs(gradient);
  add_integer(app, "--rhs", command.nrhs, 1, max_rhs, "Right-hand sides (default 1)");
  add_period_flag(app, command.period);
  add_file(app, "--output", command.output,
           "Write an NPY file with a row a target: u, then the gradient");
  add_integer(app, "--order", command.order, min_order, max_order,
              "Nodes an axis (default: by the tolerance)");
  add_integer(app, "--rank", command.rank, 1, max_rank,
              "Modes that M2L keeps (default: by the tolerance)");
  add_integer(app, "--leaf-size", command.leaf_size, 1, max_points,
              "Points that a leaf may hold (default: by the tolerance and the device)");
  add_integer(app, "--samples", command.samples, 1, max_points, "Targets to check (default 1000)");
  add_fraction(app, "--target-fraction", command.target_fraction,
               "Also time set_targets + apply at this share of the targets");
  app.add_flag("--direct", command.direct, "Also time the direct sum")->excludes("--period");
  app.add_flag("--mpi", command.mpi, "Share generated points among the ranks that mpirun started")
      ->excludes("--points", "--targets", "--period", "--output", "--target-fraction", "--direct");
  add_common_flags(app, command.common);
  app.callback([&command] {
    if (!command.points.given()) refuse("fmm requires --points or --distribution");
    if (!command.points.columns.empty() && !command.points.file && !command.targets) {
      refuse("--columns requires --points or --targets");
    }
    if (command.target_columns.empty()) command.target_columns = command.points.columns;
  });
  return app;
}

int dispatch(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
             AcrossRanks across_ranks) {
  CLI::App program("Times farfold and checks its results.", "farfold-bench");
  M2LCommand m2l;
  const CLI::App& m2l_app = add_m2l_command(program, m2l);
  FmmCommand fmm;
  const CLI::App& fmm_app = add_fmm_command(program, fmm);
  program.require_subcommand(0, 1);
  try {
    program.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    return program.exit(request, out, err);
  }
  if ((m2l.mpi || fmm.mpi) && across_ranks.m2l == nullptr)
    refuse("--mpi: farfold was built without MPI");
  if (fmm_app.parsed())
    return (fmm.mpi ? across_ranks.fmm : run_fmm)(fmm, out, err) ? 0 : exit_inaccurate;
  if (!m2l_app.parsed())
    refuse("give a command, m2l or fmm, as in: farfold-bench m2l --method all");
  return (m2l.mpi ? across_ranks.m2l : run_m2l)(m2l, out, err) ? 0 : exit_inaccurate;
}

}  // namespace

int run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
        AcrossRanks across_ranks) {
  try {
    return dispatch(arguments, out, err, across_ranks);
  } catch (const std::bad_alloc&) {
    err << "farfold-bench: the host ran out of memory\n";
  } catch (const std::exception& error) {
    err << "farfold-bench: " << error.what() << '\n';
  }
  return exit_refused;
}

}  // namespace farfold::bench
