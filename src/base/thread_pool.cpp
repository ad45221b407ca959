#include "base/thread_pool.h"

#include <chrono>

#include "base/error.h"

namespace quern {
namespace {

constexpr int kSpinsBeforeYielding = 256;
/// Long enough to bridge sampling and printing between two tokens.
constexpr std::chrono::milliseconds kWaitBeforeSleeping{2};

/// Spins briefly, then lets others have the core between tries.
template <class Condition>
void wait_until(const Condition& condition) {
  for (int spins = 0; spins < kSpinsBeforeYielding; ++spins) {
    if (condition()) return;
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");  // `yield` does not wait
#endif
  }
  while (!condition()) std::this_thread::yield();
}

}  // namespace

void ThreadPool::Worker::finish_phase() {
  phase_ ^= 1;
  pool_.shares_[index_].taken[phase_].value.store(0, std::memory_order_relaxed);
  std::atomic<int64_t>& passed = pool_.barriers_passed_.value;
  const int64_t before = passed.load(std::memory_order_relaxed);
  if (pool_.arrivals_.value.fetch_add(1, std::memory_order_acq_rel) + 1 == pool_.size()) {
    pool_.arrivals_.value.store(0, std::memory_order_relaxed);
    passed.store(before + 1, std::memory_order_release);
  } else {
    wait_until([&] { return passed.load(std::memory_order_acquire) != before; });
  }
}

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  try {
    for (int index = 1; index < threads; ++index) threads_.emplace_back([this, index] { serve(index); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start ", threads, " threads: ", error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  announce(nullptr, nullptr);
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run_erased(Call call, const void* job) {
  announce(call, job);
  take_part(0);
}

void ThreadPool::announce(Call call, const void* job) {
  call_ = call;
  job_ = job;
  const std::lock_guard lock(mutex_);
  ++jobs_announced_.value;
  wake_.notify_all();
}

void ThreadPool::take_part(int index) {
  Worker worker(*this, index);
  call_(job_, worker);
  worker.finish_phase();
}

void ThreadPool::serve(int index) {
  for (int64_t jobs_done = 0;; ++jobs_done) {
    const auto announced = [&] { return jobs_announced_.value > jobs_done; };
    const auto bedtime = std::chrono::steady_clock::now() + kWaitBeforeSleeping;
    wait_until([&] { return announced() || std::chrono::steady_clock::now() > bedtime; });
    if (!announced()) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, announced);
    }
    if (call_ == nullptr) return;
    take_part(index);
  }
}

}  // namespace quern
