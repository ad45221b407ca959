#pragma once

#include "backend/cpu/tiers.h"
#include "backend/cpu/work_division.h"
#include "base/arithmetic.h"
#include "base/nodes.h"
#include "base/thread_pool.h"

namespace quern::cpu {

using Worker = ThreadPool::Worker;

/// The threads that run a tier's kernels.
struct Processor {
  /// The calling thread is one of them, and is left free to run anywhere.
  Processor(Tier tier, int threads, Nodes spread_over = {}) : tier(tier), nodes(std::move(spread_over)), pool(threads) {
    if (nodes.count == 1) return;
    pool.run([&](Worker& worker) {
      if (worker.index() > 0) nodes.move_thread(nodes.of_thread(worker.index(), threads));
    });
  }

  const Kernels& kernels() const { return *tier.kernels; }
  Crew crew() const { return {pool.size(), nodes.count}; }

  Tier tier;
  Nodes nodes;
  ThreadPool pool;
};

/// Calls `task(item, first_unit, end_unit)` over all units of all items, shared out as EvenDivision says.
template <class Task>
void for_each_part(Worker& worker, int64_t items, int64_t units, const Task& task) {
  const EvenDivision division(items, units, worker.threads());
  worker.for_each(division.pieces(), [&](int64_t piece) { division.visit(piece, task); });
}

/// Calls `task(row, first_column, columns)` over all of some rows, cut only at multiples of kHeadPadding.
template <class Task>
void for_each_columns(Worker& worker, int64_t rows, int width, const Task& task) {
  for_each_part(worker, rows, ceil_div(width, kHeadPadding), [&](int row, int first, int end) {
    task(row, first * kHeadPadding, std::min(width, end * kHeadPadding) - first * kHeadPadding);
  });
}

}  // namespace quern::cpu
