#include "files/hub/cache.h"

#include <algorithm>
#include <fstream>

#include "base/output_file.h"

namespace quern {
namespace {

namespace fs = std::filesystem;

constexpr const char* kListing = "files";  // names, each ended by a zero byte

bool is_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name.size() <= 96 && name.front() != '.' && !name.contains("--") &&
         std::ranges::all_of(name, is_allowed);
}

std::string folder_name(const std::string& repository) {
  const size_t slash = repository.find('/');
  if (slash == std::string::npos || !is_name(repository.substr(0, slash)) || !is_name(repository.substr(slash + 1)))
    fail("'", repository, "' is not the name of a hub model: write USER/REPO or USER/REPO:QUANT");
  return concat("models--", repository.substr(0, slash), "--", repository.substr(slash + 1));
}

void write_file(const fs::path& path, const std::string& content) {
  fs::create_directories(path.parent_path());
  OutputFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace

bool is_hash(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

RepositoryCache::RepositoryCache(const fs::path& root, const std::string& repository)
    : folder_(root / folder_name(repository)), locks_(root / ".locks" / folder_.filename()) {}

std::vector<Snapshot> RepositoryCache::snapshots() const {
  std::string main;
  std::ifstream(folder_ / "refs/main") >> main;
  // Of the other commits, only those that Quern recorded are known not to be another branch.
  std::vector<std::pair<fs::file_time_type, std::string>> commits;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder_ / "quern", absent))
    commits.emplace_back(entry.last_write_time(), entry.path().filename());
  std::erase_if(commits, [&](const auto& commit) { return commit.second == main; });
  commits.emplace_back(fs::file_time_type::max(), main);
  std::ranges::sort(commits, std::greater());

  std::vector<Snapshot> snapshots;
  for (const auto& [time, commit] : commits) {
    if (is_hash(commit)) snapshots.push_back({commit, files_of(commit)});
  }
  return snapshots;
}

FileNames RepositoryCache::files_of(const std::string& commit) const {
  FileNames files;
  std::ifstream listing(own_folder(commit) / kListing);
  for (std::string file; std::getline(listing, file, '\0');) files.insert(file);
  if (!files.empty()) return files;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(snapshot_folder(commit), absent)) {
    if (entry.is_regular_file()) files.insert(entry.path().lexically_relative(snapshot_folder(commit)));
  }
  return files;
}

void RepositoryCache::record(const Snapshot& snapshot) const {
  for (const fs::path& folder : {snapshot_folder(snapshot.commit), folder_ / "blobs", locks_})
    fs::create_directories(folder);
  std::string listing;
  for (const std::string& file : snapshot.files) listing += file + '\0';
  write_file(own_folder(snapshot.commit) / kListing, listing);
  write_file(folder_ / "refs/main", snapshot.commit);
}

void RepositoryCache::link(const std::string& commit, const std::string& file, const std::string& hash) const {
  const fs::path path = snapshot_folder(commit) / file;
  const fs::path target = blob(hash).lexically_relative(path.parent_path());
  std::error_code absent;
  if (fs::read_symlink(path, absent) == target) return;
  fs::create_directories(path.parent_path());
  fs::remove(path);
  fs::create_symlink(target, path);
}

}  // namespace quern
