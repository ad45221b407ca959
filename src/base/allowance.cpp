#include "base/allowance.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

namespace quern {
namespace {

using Path = std::filesystem::path;

/// The folders of this process's cgroups, of either version, and of their ancestors.
std::vector<Path> cgroups(const Path& root) {
  std::vector<Path> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    Path group = root / "sys/fs/cgroup" / controllers;
    for (const auto& part : Path(path)) groups.push_back(part == "/" ? group : group /= part);
  }
  return groups;
}

/// The number after `name`, in a file with a name and a number on each line.
std::optional<int64_t> field(const Path& path, std::string_view name) {
  std::ifstream file(path);
  int64_t value = 0;
  for (std::string word; file >> word >> value; file.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (word == name) return value;
  }
  return std::nullopt;
}

template <class T>
void tighten(std::optional<T>& limit, int64_t value) {
  limit = std::min<int64_t>(value, limit.value_or(value));
}

}  // namespace

std::optional<int> cgroup_core_quota(const Path& root) {
  std::optional<int> cores;
  for (const Path& group : cgroups(root)) {
    // Version 2 writes "max" for no quota, and version 1 writes -1.
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(group / "cpu.max") >> quota >> period;
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0) tighten(cores, std::max<int64_t>(1, quota / period));
  }
  return cores;
}

std::optional<int64_t> available_memory(const Path& root) {
  std::optional<int64_t> bytes;
  if (const auto kibibytes = field(root / "proc/meminfo", "MemAvailable:")) bytes = *kibibytes << 10;
  for (const Path& group : cgroups(root)) {
    for (const auto& [limit_file, used] :
         {std::pair("memory.max", "anon"), {"memory.high", "anon"}, {"memory.limit_in_bytes", "total_rss"}}) {
      int64_t limit = 0;
      if (std::ifstream(group / limit_file) >> limit)
        tighten(bytes, limit - field(group / "memory.stat", used).value_or(0));
    }
  }
  return bytes;
}

}  // namespace quern
