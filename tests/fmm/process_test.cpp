// Forks and interrupts.

#include <gtest/gtest.h>
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <memory>
#include <thread>

#include "core/interrupt.hpp"
#include "fmm/harness.hpp"
#include "operators/parallel.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

/// Runs `body` in a child of this process, and expects it to pass. A child that hangs is ended.
template <class Body>
void in_child(const Body& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

Solver<double> small_solver(const Device& device) {
  Solver<double> solver(device, Kernel::laplace(), {.tolerance = 1e-2, .leaf_size = 20});
  solver.set_points(make_points(Shape::cube, 1000));
  return solver;
}

class OnTwoThreads : public ::testing::Test {
 public:
  OnTwoThreads() { omp_set_num_threads(2); }
  ~OnTwoThreads() override { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

TEST_F(OnTwoThreads, AChildGetsTheParentsValues) {
  Solver<double> solver = small_solver(Device::cpu());
  const Values charges = signed_charges(solver.problem.sources.size());
  const Fields fields = solver.expect_accurate(charges);
  in_child([&] {
    EXPECT_EQ(solver.apply(charges), fields);
    in_child([&] { EXPECT_EQ(small_solver(Device::cpu()).apply(charges), fields); });
  });
  EXPECT_EQ(solver.apply(charges), fields);
}

TEST(ForkAfter_cuda, LeavesTheChildOnlyTheCpu) {
  FARFOLD_NEED_GPU();
  auto solver = std::make_unique<Solver<double>>(small_solver(Device::cuda()));
  const Values charges = signed_charges(solver->problem.sources.size());
  const Fields fields = solver->apply(charges);
  Arrays<double> arrays(solver->device, charges, {}, fields);
  in_child([&] {
    const auto refused = fails_with(ErrorCode::no_device, "forked");
    EXPECT_THAT([] { return Device::cuda(); }, refused);
    EXPECT_THAT([&] { solver->fmm.apply(arrays.inputs(), arrays.outputs()); }, refused);
    EXPECT_THAT([&] { solver->fmm.set_points(solver->problem.sources); }, refused);
    solver.reset();
    small_solver(Device::cpu()).expect_accurate(charges);
  });
  EXPECT_EQ(solver->apply(charges), fields);
}

/// Stops the work at its n-th poll.
class Countdown : detail::InterruptHook {
 public:
  explicit Countdown(int polls) : left_(polls) {}

 private:
  void poll() override {
    EXPECT_EQ(std::this_thread::get_id(), thread_);
    if (--left_ == 0) throw Error(ErrorCode::unsupported, "stop");
  }

  int left_;
  std::thread::id thread_ = std::this_thread::get_id();
};

TEST_F(OnTwoThreads, AnInterruptReachesAWorkerThatTheCallerWaitsFor) {
  std::atomic<bool> working = false;
  const Countdown hook(50);
  const auto task = [&](int) {
    if (omp_get_thread_num() == 0) return working.wait(false);
    working = true;
    working.notify_all();
    while (true) detail::check_interrupt();
  };
  EXPECT_THROW(detail::parallel_for(2, task), detail::Interrupted);
}

using Interrupts = DeviceTest;

TEST_P(Interrupts, LeaveAPlanThatWorksWhereverTheyCome) {
  const Points points = make_points(Shape::sphere, 1000);
  const Values charges = signed_charges(points.size());
  int stops = 0;
  for (int polls = 1;; polls += 1 + polls / 2, ++stops) {
    Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-2, .leaf_size = 20});
    try {
      const Countdown hook(polls);
      solver.set_points(points);
      solver.apply_transposed(charges);
      break;
    } catch (const detail::Interrupted& interrupted) {
      EXPECT_THAT([&] { std::rethrow_exception(interrupted.cause); },
                  fails_with(ErrorCode::unsupported, "stop"));
    }
    solver.set_points(points);
    solver.expect_accurate(charges);
  }
  EXPECT_GT(stops, 8);
}

FARFOLD_ON_EACH_DEVICE(Interrupts);

}  // namespace
}  // namespace farfold::test
