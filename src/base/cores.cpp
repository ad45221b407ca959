#include "base/cores.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>
#include <thread>

#include "base/error.h"

namespace quern {
namespace {

int allowed_physical_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::max(1U, std::thread::hardware_concurrency());
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    std::string siblings = std::to_string(cpu);
    std::ifstream(concat("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list")) >> siblings;
    cores.insert(siblings);
  }
  return static_cast<int>(cores.size());
}

/// Version 2 writes "max" for no quota, and version 1 writes -1.
std::optional<int> own_quota(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::max<int64_t>(1, quota / period);
}

}  // namespace

std::optional<int> cgroup_core_quota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    for (const auto& part : std::filesystem::path(path)) {
      if (part != "/") group /= part;
      if (const auto quota = own_quota(group)) tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

int usable_cores() {
  const int cores = allowed_physical_cores();
  return std::min(cores, cgroup_core_quota().value_or(cores));
}

}  // namespace quern
