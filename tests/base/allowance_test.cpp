#include "base/allowance.h"

#include <gtest/gtest.h>

#include "support/scratch_folder.h"

namespace quern {
namespace {

using Files = std::initializer_list<std::pair<std::string, std::string>>;

template <class Read>
auto read_with(Read read, Files files) {
  const ScratchFolder root;
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    root.write(name, content);
  }
  return read(root.path());
}

std::optional<int> quota_with(Files files) { return read_with(cgroup_core_quota, files); }
std::optional<int64_t> memory_with(Files files) { return read_with(available_memory, files); }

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

TEST(Memory, IsWhatTheSystemAndEveryCgroupLeave) {
  const std::pair<std::string, std::string> system{"proc/meminfo", "MemFree:  1 kB\nMemAvailable:   8 kB\n"};
  EXPECT_EQ(memory_with({}), std::nullopt);
  EXPECT_EQ(memory_with({system, {"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}), 8192);
  EXPECT_EQ(memory_with({system,
                         {"proc/self/cgroup", "0::/a/b\n"},
                         {"sys/fs/cgroup/a/memory.max", "5000\n"},
                         {"sys/fs/cgroup/a/memory.stat", "anon 2000\nfile 2500\n"},
                         {"sys/fs/cgroup/a/b/memory.high", "4000\n"}}),
            3000);
  EXPECT_EQ(memory_with({system,
                         {"proc/self/cgroup", "5:memory:/x\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                         {"sys/fs/cgroup/memory/x/memory.limit_in_bytes", "4096\n"},
                         {"sys/fs/cgroup/memory/x/memory.stat", "cache 7\nrss 5\ntotal_rss 96\n"}}),
            4000);
}

}  // namespace
}  // namespace quern
