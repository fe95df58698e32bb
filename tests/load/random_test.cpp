// Random configurations, spread over threads. A seed stands for one series of cases.

#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <iostream>
#include <mutex>
#include <thread>

#include "core/pool.hpp"
#include "load/draw.hpp"
#include "load/settings.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

constexpr int series_length = 20;
constexpr std::array kind_names = {"M2L", "Fmm", "Simulation"};

int kind_of(std::int64_t seed) { return seed % 5 == 4 ? 2 : static_cast<int>(seed % 2); }

double core_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

struct Tally {
  int run = 0, refused = 0, reached_m2l = 0, refined = 0, direct = 0, missed = 0;
  double worst = 0;
  double seconds = 0;
  /// Of the cases that reached M2L.
  std::vector<double> errors;

  [[nodiscard]] double median() const {
    std::vector<double> sorted = errors;
    std::ranges::sort(sorted);
    return sorted.empty() ? 0 : sorted[sorted.size() / 2];
  }

  friend std::ostream& operator<<(std::ostream& out, const Tally& tally) {
    return out << tally.run << " run, " << tally.refused << " refused, " << tally.reached_m2l
               << " reached M2L, " << tally.refined << " refined, " << tally.direct
               << " ended in direct sums, " << tally.missed << " missed, worst error "
               << tally.worst << " and median " << tally.median() << " of the bound, "
               << tally.seconds << " core-seconds";
  }
};

class Campaign {
 public:
  void run_series(std::int64_t seed, const Device& device) {
    Draw shared(seed);
    const int kind = kind_of(seed);
    const Series series =
        kind == 0 ? m2l_series(shared, device) : fmm_series(shared, device, kind == 2);
    for (int index = 0; index < series_length && !deadline.has_passed(); ++index) {
      const double start = core_seconds();
      Draw draw(shared.random());
      Outcome outcome;
      bool refused = false;
      try {
        outcome = series(draw);
      } catch (const Error& error) {
        refused = error.code() == ErrorCode::unreachable_tolerance;
        if (!refused) outcome.error = INFINITY;
        draw.note("error", error.what());
      }
      const double took = core_seconds() - start;
      const bool missed = !(outcome.error <= 1);
      const std::scoped_lock lock(mutex_);
      for (Tally* tally : {&all, &kinds[kind]}) {
        ++tally->run;
        tally->refused += static_cast<int>(refused);
        tally->reached_m2l += static_cast<int>(outcome.reached_m2l);
        tally->refined += static_cast<int>(outcome.refined);
        tally->direct += static_cast<int>(outcome.direct);
        if (outcome.reached_m2l) tally->errors.push_back(outcome.error);
        tally->missed += static_cast<int>(missed);
        tally->worst = std::max(tally->worst, outcome.error);
        tally->seconds += took;
      }
      if (all.run % 1000 == 0) std::cout << "So far: " << all << '\n' << std::flush;
      if (!missed && !refused && !verbose_) continue;
      std::cout << (missed    ? "missed"
                    : refused ? "refused"
                              : "met")
                << ": --seed " << seed << " case " << index << ' ' << kind_names[kind] << ' '
                << outcome.error << " in " << took << " s:" << shared.notes.str() << ";"
                << draw.notes.str() << '\n'
                << std::flush;
    }
  }

  Deadline deadline;
  Tally all;
  std::array<Tally, kind_names.size()> kinds;

 private:
  bool verbose_ = setting("VERBOSE", 0) != 0;
  std::mutex mutex_;
};

class RandomSweep : public DeviceTest {};

TEST_P(RandomSweep, ConfigurationsMeetTheTolerance) {
  const std::int64_t cases = setting("CASES", 240);
  const std::int64_t step = setting("SEED_STEP", 1);
  std::atomic<std::int64_t> next = setting("SEED", 0);
  const std::int64_t end = next + (cases + series_length - 1) / series_length * step;
  Campaign campaign;
  std::vector<std::jthread> threads(setting("THREADS", 1));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      omp_set_num_threads(1);
      // Each cudaFree would wait for the work of all threads.
      const auto pool = device().is_cuda() ? std::make_shared<detail::Pool>(device()) : nullptr;
      for (std::int64_t seed = next.fetch_add(step); seed < end && !campaign.deadline.has_passed();
           seed = next.fetch_add(step)) {
        campaign.run_series(seed, device(pool));
      }
    });
  }
  threads.clear();
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind)
    std::cout << kind_names[kind] << ": " << campaign.kinds[kind] << '\n';
  std::cout << "All: " << campaign.all << '\n';
  EXPECT_GE(campaign.all.run, cases);
  EXPECT_EQ(campaign.all.missed, 0);
  EXPECT_LE(campaign.all.refused, cases / 100);
  EXPECT_GT(campaign.all.reached_m2l, (campaign.all.run - campaign.all.refused) * 3 / 4);
}

TEST_P(RandomSweep, HardSeriesMeetTheTolerance) {
  Campaign campaign;
  // Errors come close to the bound in these: a spline on a crystal, softened gravity between
  // clouds, and molecules.
  for (const int seed : {1071, 1045, 1007}) campaign.run_series(seed, device());
  EXPECT_EQ(campaign.all.missed + campaign.all.refused, 0);
}

FARFOLD_ON_EACH_DEVICE(RandomSweep);

}  // namespace
}  // namespace farfold::test
