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

TEST(ThreadPool, WakesThreadsThatHaveGoneToSleep) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::vector<int> present(3);
  pool.run([&](ThreadPool::Worker& worker) { present[worker.index()] = worker.threads(); });
  EXPECT_EQ(present, std::vector(3, 3));
}

}  // namespace
}  // namespace quern
