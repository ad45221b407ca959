#include "base/thread_pool.h"

#include <gtest/gtest.h>

namespace quern {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndEachPhaseAfterTheLast) {
  for (const int threads : {1, 2, 3, 7}) {
    ThreadPool pool(threads);
    for (const int count : {0, 1, 2, 5, 1000}) {
      std::vector<int> runs(count);
      std::vector<int> seen_by_next_phase(count);
      pool.run([&](ThreadPool::Worker& worker) {
        worker.for_each(count, [&](int64_t task) { ++runs[task]; });
        worker.for_each(count, [&](int64_t task) { seen_by_next_phase[task] += runs[count - 1 - task]; });
      });
      EXPECT_EQ(seen_by_next_phase, std::vector(count, 1)) << threads << " threads";
    }
  }
}

TEST(ThreadPool, LetsOneFastThreadTakeTheTasksOfAllSlowOnes) {
  constexpr int kThreads = 12;
  constexpr int kTasks = 10 * kThreads;
  ThreadPool pool(kThreads);
  std::atomic<int> begun = 0;
  std::vector<int> tasks_of(kThreads);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);  // only so that it cannot hang
  pool.run([&](ThreadPool::Worker& worker) {
    worker.for_each(kTasks, [&](int64_t /*task*/) {
      ++begun;
      ++tasks_of[worker.index()];
      while (worker.index() != 0 && begun < kTasks && std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
    });
  });
  EXPECT_GE(tasks_of[0], kTasks - (kThreads - 1));
}

TEST(ThreadPool, WakesThreadsThatHaveGoneToSleep) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::vector<int> present(3);
  pool.run([&](ThreadPool::Worker& worker) { present[worker.index()] = worker.threads(); });
  EXPECT_EQ(present, std::vector(3, 3));
}

}  // namespace
}  // namespace quern
