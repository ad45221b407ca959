#include "backend/cpu/limits.h"

#include "base/stopwatch.h"

namespace quern::cpu {
namespace {

constexpr int64_t kTaskBytes = 2 << 20;
constexpr int64_t kLeastBytes = 512 << 20;
constexpr int64_t kLeastThreadBytes = 32 << 20;

constexpr int kTaskRounds = 100'000;  // a fraction of a millisecond
constexpr int kThreadTasks = 64;

template <class Task>
double seconds_for(ThreadPool& pool, int64_t tasks, const Task& task) {
  pool.run([](Worker& /*worker*/) {});  // to wake the threads
  const Stopwatch stopwatch;
  pool.run([&](Worker& worker) { worker.for_each(tasks, task); });
  return stopwatch.seconds();
}

}  // namespace

LimitProbe::LimitProbe(Processor& processor)
    : processor_(processor),
      memory_(Mapping::zeroed(std::max(kLeastBytes, processor.pool.size() * kLeastThreadBytes))) {
  // A page that was never written is not in memory, and one that was lies on its writer's node.
  seconds_for(processor.pool, memory_.size() / kTaskBytes,
              [&](int64_t task) { std::fill_n(memory_.data() + task * kTaskBytes, kTaskBytes, 1); });
}

double LimitProbe::bytes_per_second() const {
  const auto seconds = [&](int streams) {
    return seconds_for(processor_.pool, memory_.size() / kTaskBytes, [&](int64_t task) {
      processor_.kernels().only_read(memory_.data() + task * kTaskBytes, kTaskBytes, streams);
    });
  };
  return memory_.size() / std::min(seconds(1), seconds(8));
}

double LimitProbe::operations_per_second() const {
  std::atomic<int64_t> operations = 0;
  const double seconds = seconds_for(processor_.pool, processor_.pool.size() * kThreadTasks, [&](int64_t /*task*/) {
    operations += processor_.kernels().only_multiply(kTaskRounds);
  });
  return operations / seconds;
}

}  // namespace quern::cpu
