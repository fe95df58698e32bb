#include "m2l/check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "m2l/check_steps.hpp"
#include "tree/lists.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "checking the product";

/// Its range holds the square of any double.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::max_exponent >= 8 * DBL_MAX_EXP);

Wide square(Wide value) { return value * value; }

double root(Wide sum) { return static_cast<double>(std::min<Wide>(std::sqrt(sum), DBL_MAX)); }

template <class Real>
Buffer<double> box_norms(const Device& device, const Families& families,
                         Expansions<const Real> expansions, Stream stream) {
  Buffer<double> norms(device, std::size_t{8} * families.level_begin.back(), what);
  for_each_row(device, std::ssize(norms),
               BoxNorms<Real>{families.cells.data(), expansions, norms.data()}, stream);
  return norms;
}

/// A level with pairs, whose families can be sampled.
struct SampledLevel {
  std::int32_t begin, end;
  const double* sketch;
  Wide factor;  ///< with the scale
};

struct Draw {
  std::vector<ProbeSample> samples;
  std::vector<Wide> factors;  ///< [sample]: undoes what `SampleSums` leave out
  std::vector<Wide> weights;  ///< [sample]: the families that it stands for
};

/// The sums of squares over the families of some levels.
struct Totals {
  Wide result = 0, sources = 0;
};

/// Errors follow the size of the multipoles nearby, but in a kernel's tail they gather where the
/// result does. So half of a family's chance is its share of either. The draws are stratified, so
/// none with a chance over 2 / `count` is left out.
Draw draw_samples(std::span<const SampledLevel> levels, std::span<const FamilyNorms> families,
                  Totals totals, int count) {
  const Wide by_result = totals.result == 0 ? 0 : count / (2 * totals.result);
  const Wide by_sources = count / ((totals.result == 0 ? 1 : 2) * totals.sources);
  std::mt19937 random(count);
  const auto jitter = [&] { return std::ldexp(static_cast<double>(random()) + 0.5, -32); };
  Draw draw;
  Wide passed = 0;
  Wide next = jitter();
  for (const SampledLevel& level : levels) {
    for (std::int32_t family = level.begin; family < level.end; ++family) {
      const auto [result, sources] = families[family];
      const Wide expected =
          by_result * square(result) + by_sources * square(level.factor * sources);
      passed += expected;
      while (next < passed) {
        // Consecutive samples of one family pair each of its cells with each probe.
        const auto turn = static_cast<std::int32_t>(draw.samples.size());
        const int exponent = std::clamp(std::ilogb(sources), -1000, 1000);
        draw.samples.push_back({family, turn, (turn + turn / probe_count) % probe_count,
                                level.sketch, std::ldexp(1.0, -exponent)});
        draw.factors.push_back(std::ldexp(level.factor, exponent));
        draw.weights.push_back(1 / expected);
        next = turn + 1 + jitter();
      }
    }
  }
  return draw;
}

template <class Real>
void estimate(const Interactions& interactions, const Operands<Real>& operands, const Draw& draw,
              Stream stream, ProductNorms& norms) {
  constexpr int parts = SumSamples<Real>::parts;
  const Device& device = interactions.device();
  const Buffer<ProbeSample> samples(device, draw.samples, what, stream);
  Buffer<SampleSums> on_device(device, samples.size() * parts, what);
  for_each_row(device, std::ssize(on_device),
               SumSamples<Real>{interactions.arrays(), operands.multipoles, operands.locals,
                                samples.data(), on_device.data()},
               stream);
  const std::vector<SampleSums> sums = on_device.to_host(stream);
  Wide error = 0;
  Wide terms = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Wide weight = draw.weights[i] * sums[i * parts].cells;
    Wide difference = 0;
    for (const SampleSums& part : std::span(sums).subspan(i * parts, parts)) {
      difference += part.found - draw.factors[i] * part.exact;
      terms += weight * square(draw.factors[i]) * part.terms;
    }
    error += weight * square(difference);
  }
  norms.error = root(error);
  norms.terms = root(terms);
  if (!std::isfinite(error)) norms.bad_result = 1;
}

}  // namespace

template <class Real>
Operands<Real> TrialLocals<Real>::redirect(const Operands<Real>& given, Stream stream) {
  Operands<Real> trial = given;
  if (host_arrays_) {
    trial = host_arrays_->stage(given, stream);
  } else {
    const int length = given.locals.length;
    if (locals_.size() == 0) locals_ = Buffer<Real>(device_, targets_ * length, what);
    trial.locals = {locals_.data(), length};
    trial.overwrite = true;
  }
  if (given.locals.table == nullptr) return trial;
  if (table_.size() == 0) table_ = Buffer<Real*>(device_, targets_, what);
  copy_bytes(device_, table_.data(), given.locals.table, table_.bytes(), stream);
  for_each_row(device_, targets_, RedirectTable<Real>{table_.data(), trial.locals}, stream);
  trial.locals = {nullptr, trial.locals.length, table_.data()};
  return trial;
}

template <class Real>
ProductNorms measure_product(const Interactions& interactions, EngineCache<Real>& engines,
                             Sense sense, const Operands<Real>& operands, int samples,
                             Stream stream) {
  const Lists& lists = InteractionsAccess::lists(interactions);
  const Device& device = lists.device;
  ProductNorms norms;
  // The lattice operators are dense, so the top cells of periodic lists add only to the result.
  std::vector<SampledLevel> levels;
  for (int level = 0; level <= max_level; ++level) {
    if (lists.levels[level].pairs == 0) continue;
    const auto [sketch, factor] = engines.sketch(level, sense, stream);
    if (factor == 0) continue;
    norms.operators = 1;
    levels.push_back({lists.targets->level_begin[level], lists.targets->level_begin[level + 1],
                      sketch, Wide{factor} * operands.scale});
  }

  const Expansions<Real>& locals = operands.locals;
  const Buffer<double> sources = box_norms(device, *lists.sources, operands.multipoles, stream);
  const Buffer<double> targets =
      box_norms<Real>(device, *lists.targets, {locals.first, locals.length, locals.table}, stream);
  Buffer<FamilyNorms> on_device(device, targets.size() / 8, what);
  for_each_row(device, std::ssize(on_device),
               SurveyFamilies<Real>{interactions.arrays(), locals, sources.data(), targets.data(),
                                    on_device.data()},
               stream);
  synchronize(device, stream);
  const std::vector<FamilyNorms> families = on_device.to_host(stream);

  Wide result = 0;
  for (const FamilyNorms& family : families) result += square(family.result);
  Totals totals;
  for (const SampledLevel& level : levels) {
    for (std::int32_t family = level.begin; family < level.end; ++family) {
      totals.result += square(families[family].result);
      totals.sources += square(level.factor * families[family].sources);
    }
  }
  norms.underflow = std::numeric_limits<Real>::min() *
                    std::sqrt(static_cast<double>(interactions.target_count()) * locals.length);
  if (!std::isfinite(result)) {
    norms.bad_result = 1;
  } else if (norms.result = root(result); totals.sources != 0) {
    norms.inputs = 1;
    estimate(interactions, operands, draw_samples(levels, families, totals, samples), stream,
             norms);
  }
  if (norms.bad_result == 0) return norms;
  const bool bad_input =
      std::ranges::any_of(sources.to_host(stream), [](double norm) { return std::isnan(norm); });
  return {.bad_result = 1, .bad_input = bad_input ? 1.0 : 0.0};
}

template class TrialLocals<float>;
template class TrialLocals<double>;
template ProductNorms measure_product(const Interactions&, EngineCache<float>&, Sense,
                                      const Operands<float>&, int, Stream);
template ProductNorms measure_product(const Interactions&, EngineCache<double>&, Sense,
                                      const Operands<double>&, int, Stream);

}  // namespace farfold::detail
