#include "engine/topology.h"

#include <sched.h>

#include "base/allowance.h"
#include "support/expect_error.h"
#include "support/scoped_environment.h"

namespace quern {
namespace {

Topology synthetic(const std::string& description) {
  ScopedEnvironment environment;
  environment.set("HWLOC_SYNTHETIC", description);
  return {};
}

TEST(Topology, CountsPhysicalCores) {
  const Topology machine = synthetic("pack:2 core:12 pu:2");
  EXPECT_EQ(machine.threads(0), std::min(24, cgroup_core_quota().value_or(24)));
  EXPECT_EQ(machine.threads(99), 99);
  EXPECT_ERROR(machine.threads(1025), "must be 1 to 1024, not 1025");
}

TEST(Topology, SpreadsThreadsOverTheNodesThatHaveCores) {
  EXPECT_EQ(synthetic("pack:2 node:2 core:16 pu:2").nodes_for(64).count, 4);
  EXPECT_EQ(synthetic("pack:2 node:2 core:16 pu:2").nodes_for(3).count, 3);
  EXPECT_EQ(synthetic("pack:2 [numa] [numa] core:4 pu:1").nodes_for(8).count, 2);
  EXPECT_EQ(synthetic("node:2 core:2 pu:1").nodes_for(5).count, 1);
  EXPECT_EQ(synthetic("core:8 pu:1").nodes_for(8).count, 1);
}

TEST(Topology, FollowsTheAffinityMask) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(Topology().threads(0), 1);
  sched_setaffinity(0, sizeof before, &before);
}

}  // namespace
}  // namespace quern
