#include "formula/jobs.hpp"

#include <cmath>
#include <random>
#include <span>

#include "farfold/formula.hpp"
#include "fmm/near/near_field.hpp"
#include "physics/evaluate.hpp"
#include "support/arrays.hpp"

namespace farfold::test {
namespace {

using detail::KernelAccess;

struct Components {
  int sources, targets;
};

Components components(const Job& job) {
  const detail::KernelShape& k = KernelAccess::shape(job.kernel);
  return job.shape.transposed ? Components{k.targets, k.sources} : Components{k.sources, k.targets};
}

std::size_t field_count(const Job& job) {
  return job.targets.size() * job.shape.nrhs * components(job).targets * job.shape.outputs();
}

template <class Real, class Coordinate>
Values run_in(const Job& job, const Device& device, Precision precision, int vector_bytes) {
  const auto upload = [&](const std::vector<Point>& points) {
    std::vector<Coordinate> flat;
    for (const Point& point : points) flat.insert(flat.end(), point.begin(), point.end());
    return copy_to(device, flat);
  };
  std::vector<detail::SourceRun> runs = {{0, static_cast<int>(job.sources.size())}};
  for (const int start : job.breaks) {
    runs.push_back({start, runs.back().end});
    runs[runs.size() - 2].end = start;
  }
  const detail::TargetGroup group{0, static_cast<int>(job.targets.size()), 0,
                                  static_cast<int>(runs.size()), 0};
  const auto sources = upload(job.sources);
  const auto targets = upload(job.targets);
  const auto charges = copy_to(device, converted<Real>(job.inputs()));
  const auto placed_runs = copy_to(device, runs);
  const auto groups = copy_to(device, std::vector{group});
  auto fields = copy_to(device, std::vector<Real>(field_count(job), NAN));
  const auto [x, y, z] = job.period;
  const detail::DirectJob placed{precision,      job.shape,          sources.data(), charges.data(),
                                 targets.data(), placed_runs.data(), groups.data(),  1,
                                 fields.data(),  job.exclude_self,   nullptr,        {x, y, z}};
  const detail::NearField near(device, job.kernel);
  near.require(job.shape, precision);
  if (vector_bytes == 0) {
    near.run(placed, {});
  } else {
    near.run_on_vectors(placed, vector_bytes);
  }
  return converted<double>(fields.to_host());
}

/// The derivative along `axes` of the job's matrix, [target][source].
Values derivative(const Job& job, Point r, std::span<const int> axes, double step) {
  const auto [sources, targets] = components(job);
  Values result(sources * targets);
  if (axes.empty()) {
    if (job.shape.transposed) r = {-r[0], -r[1], -r[2]};
    KernelAccess::evaluate(job.kernel, &r[0], &r[1], &r[2], 1, result.data());
    const Values plain = result;
    for (int e = 0; e < sources * targets && job.shape.transposed; ++e) {
      result[e] = plain[e % sources * targets + e / sources];
    }
    return result;
  }
  for (const auto& [offset, weight] : {std::pair{-2, 1}, {-1, -8}, {1, 8}, {2, -1}}) {
    Point moved = r;
    moved[axes[0]] += offset * step;
    const Values part = derivative(job, moved, axes.subspan(1), step);
    for (std::size_t e = 0; e < result.size(); ++e) result[e] += weight / (12 * step) * part[e];
  }
  return result;
}

void add_pair(const Job& job, const Point& r, double step, const double* in, double* out) {
  static const std::vector<int> axes_of[] = {{},     {0},    {1},    {2},    {0, 0},
                                             {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};
  const auto [sources, targets] = components(job);
  const int inputs = job.shape.inputs();
  const int outputs = job.shape.outputs();
  for (int both = 0; both < inputs * outputs; ++both) {
    const int i = both % inputs;
    const int o = both / inputs;
    std::vector<int> axes = axes_of[o];
    if (i != 0) axes.push_back(i - 1);
    const Values k = derivative(job, r, axes, step);
    for (int rhs = 0; rhs < job.shape.nrhs; ++rhs) {
      for (int e = 0; e < sources * targets; ++e) {
        out[(rhs * targets + e / sources) * outputs + o] +=
            (i == 0 ? k[e] : -k[e]) * in[(rhs * sources + e % sources) * inputs + i];
      }
    }
  }
}

}  // namespace

Values Job::inputs() const {
  if (!charges.empty()) return charges;
  std::mt19937 random(7);
  Values values(sources.size() * shape.nrhs * components(*this).sources * shape.inputs());
  for (double& value : values) value = static_cast<double>(random() % 2048) / 1024 - 1;
  return values;
}

Values Job::run(const Device& device, Precision precision, int vector_bytes) const {
  const auto function = precision == Precision::full     ? run_in<double, double>
                        : precision == Precision::single ? run_in<float, float>
                                                         : run_in<float, double>;
  return function(*this, device, precision, vector_bytes);
}

Values Job::by_differences(double step) const {
  const Values in = inputs();
  Values out(field_count(*this));
  for (std::size_t t = 0; t < targets.size(); ++t) {
    for (std::size_t s = 0; s < sources.size(); ++s) {
      Point r{};
      for (int axis = 0; axis < 3; ++axis) r[axis] = targets[t][axis] - sources[s][axis];
      if (r == Point{}) continue;
      add_pair(*this, r, step, &in[s * in.size() / sources.size()],
               &out[t * out.size() / targets.size()]);
    }
  }
  return out;
}

std::vector<Point> scattered(int count, double shift, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Point> points(count);
  for (Point& point : points) {
    for (double& x : point) x = shift + static_cast<double>(random() % 65536) / 65536;
  }
  return points;
}

std::vector<Kernel> all_kernels() {
  const std::array<Point, 3> skew = {{{1.5, 0.25, 0}, {-0.5, 0.75, 0.25}, {0, 0.5, 1}}};
  const auto waves = [](const Formula& r) {
    return erf(r) / r + erfc(0.5 * r) - sin(2 * r) * cos(r) + tanh(r) * atan(r) / (1 + r * r);
  };
  const auto lopsided = [](const Formula& x, const Formula& y, const Formula& z) {
    const Formula s = x * x + y * y + z * z;
    return (x + 2 * y) * pow(s, -1.3) + log1p(s) * expm1(-z * z) + log(s + abs(x)) * rsqrt(s + 1) +
           min(x, y + 9) * max(z * z, -s) + where_positive(x, y / s) + pow(x - 5, 3) / 50;
  };
  const auto ripples = [](const Formula& x, const Formula& y, const Formula& z) -> FormulaMatrix {
    const Formula r = sqrt(x * x + y * y + z * z);
    const Formula wave = exp(Formula::parameter({-0.3, 1.5}) * r) / r;
    return {{wave, x * y * wave / (r * r), 0}, {(z + 1) * conj(wave), y / pow(r, 3), wave * wave}};
  };
  const auto blob = [](const Formula& x, const Formula& y, const Formula& z) -> FormulaMatrix {
    const Formula r = sqrt(x * x + y * y + z * z);
    const Formula smooth = erf(Formula::parameter(0.7) * r) / r;
    return {{smooth + x * x * smooth, x * y * smooth}, {x * y * smooth, smooth - z}};
  };
  return {Kernel::laplace(),
          Kernel::yukawa(0.7),
          Kernel::gaussian(1.3),
          Kernel::plummer(0.4),
          Kernel::helmholtz(2.5),
          Kernel::helmholtz({1.5, 0.3}),
          Kernel::stokeslet(),
          Kernel::stresslet(),
          Kernel::biot_savart(0),
          Kernel::biot_savart(0.6),
          Kernel::matern(0.5, 1.2),
          Kernel::matern(1.5, 1.2),
          Kernel::matern(2.5, 1.2),
          Kernel::multiquadric(0.8),
          Kernel::polyharmonic(1),
          Kernel::polyharmonic(2),
          Kernel::polyharmonic(3),
          Kernel::matern(2.5, 2).with_anisotropy(skew),
          Kernel::biot_savart(0.3).with_anisotropy(skew),
          trace_radial_kernel(waves, {.name = "waves"}),
          trace_kernel(lopsided, {.name = "lopsided"}),
          trace_kernel(ripples, {.name = "ripples"}),
          trace_kernel(blob, {.name = "blob"})};
}

std::string describe(const Kernel& kernel, const DirectShape& shape) {
  return kernel.traits().name + ", derivatives " + std::to_string(shape.derivatives) + ", nrhs " +
         std::to_string(shape.nrhs) + (shape.dipoles ? ", dipoles" : "") +
         (shape.transposed ? ", transposed" : "");
}

}  // namespace farfold::test
