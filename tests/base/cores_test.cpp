#include "base/cores.h"

#include <gtest/gtest.h>
#include <sched.h>

#include "support/scratch_folder.h"

namespace quern {
namespace {

std::optional<int> quota_with(std::initializer_list<std::pair<std::string, std::string>> files) {
  const ScratchFolder root;
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    root.write(name, content);
  }
  return cgroup_core_quota(root.path());
}

TEST(Cores, TakesTheTightestQuotaOfVersion2) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b\n"},
                        {"sys/fs/cgroup/a/cpu.max", "350000 100000\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "20000 100000\n"}}), 1);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}), std::nullopt);
}

TEST(Cores, ReadsTheQuotaOfVersion1) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:memory:/x\n4:cpu,cpuacct:/docker/1\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            4);
}

TEST(Cores, FollowsTheAffinityMask) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(usable_cores(), 1);
  sched_setaffinity(0, sizeof before, &before);
}

}  // namespace
}  // namespace quern
