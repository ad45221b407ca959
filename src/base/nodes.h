#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace quern {

/// The NUMA nodes that some threads are spread over. With only one, nothing needs moving.
struct Nodes {
  int count = 1;
  /// Keeps the calling thread on a node.
  std::function<void(int node)> move_thread;
  /// Has untouched pages come from a node.
  std::function<void(std::span<uint8_t> pages, int node)> place_memory;

  /// Threads are numbered node by node.
  int of_thread(int thread, int threads) const { return thread * count / threads; }
};

}  // namespace quern
