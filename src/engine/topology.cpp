#include "engine/topology.h"

#include <hwloc.h>

#include <algorithm>
#include <vector>

#include "base/allowance.h"
#include "base/arithmetic.h"
#include "base/error.h"

namespace quern {
namespace {

constexpr int kMaxThreads = 1024;

}  // namespace

Topology::Topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) fail_errno("cannot find the machine's cores");
  topology_.reset(topology, hwloc_topology_destroy);
  for (const auto cache : {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE})
    hwloc_topology_set_type_filter(topology, cache, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(topology) != 0) fail_errno("cannot find the machine's cores");
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (hwloc_get_cpubind(topology, allowed.get(), HWLOC_CPUBIND_THREAD) == 0)
    hwloc_topology_restrict(topology, allowed.get(), HWLOC_RESTRICT_FLAG_REMOVE_CPULESS);
}

int Topology::threads(int wanted) const {
  if (wanted < 0 || wanted > kMaxThreads) fail("the number of threads must be 1 to ", kMaxThreads, ", not ", wanted);
  if (wanted > 0) return wanted;
  const auto cores = static_cast<int>(
      hwloc_get_nbobjs_by_depth(topology_.get(), hwloc_get_type_or_below_depth(topology_.get(), HWLOC_OBJ_CORE)));
  return std::min(cores, cgroup_core_quota().value_or(kMaxThreads));
}

Nodes Topology::nodes_for(int threads) const {
  std::vector<hwloc_obj_t> nodes;
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(topology_.get(), HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    // The same cores may have a second kind of memory.
    const auto has_its_cores = [&](hwloc_obj_t other) { return hwloc_bitmap_intersects(node->cpuset, other->cpuset); };
    if (std::ssize(nodes) < threads && std::ranges::none_of(nodes, has_its_cores)) nodes.push_back(node);
  }
  const auto is_too_small = [&](hwloc_obj_t node) {
    return hwloc_bitmap_weight(node->cpuset) < ceil_div(threads, std::ssize(nodes));
  };
  if (std::ranges::any_of(nodes, is_too_small)) return {};
  // A binding that the system refuses costs only speed.
  return {
      .count = static_cast<int>(nodes.size()),
      .move_thread = [topology = topology_, nodes](
                         int node) { hwloc_set_cpubind(topology.get(), nodes[node]->cpuset, HWLOC_CPUBIND_THREAD); },
      .place_memory =
          [topology = topology_, nodes](std::span<uint8_t> pages, int node) {
            hwloc_set_area_membind(topology.get(), pages.data(), pages.size(), nodes[node]->nodeset, HWLOC_MEMBIND_BIND,
                                   HWLOC_MEMBIND_BYNODESET);
          },
  };
}

}  // namespace quern
