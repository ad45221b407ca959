#pragma once

#include <memory>

#include "base/nodes.h"

struct hwloc_topology;

namespace quern {

/// The cores and NUMA nodes that this process may run on.
class Topology {
 public:
  Topology();

  /// Checks a number of threads. For 0, it gives the physical cores, within the cgroup's CPU quota.
  int threads(int wanted) const;

  /// Just one, unless the threads can be spread evenly over several.
  Nodes nodes_for(int threads) const;

 private:
  std::shared_ptr<hwloc_topology> topology_;
};

}  // namespace quern
