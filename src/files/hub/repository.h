#pragma once

#include <map>

#include "files/hub/cache.h"
#include "files/hub/http.h"
#include "files/json.h"

namespace quern {

/// The main branch of a repository on the hub.
class HubRepository {
 public:
  /// Told now and then how much of a file is here. Only the last call has done == total. It may throw.
  using Report = std::function<void(int64_t done, int64_t total)>;

  /// Asks the hub for the latest commit and its files. No name among them leads out of the snapshot's folder.
  HubRepository(HubSettings settings, std::string name);

  const Snapshot& snapshot() const { return snapshot_; }

  /// Makes `file` appear, whole, in the cache's snapshot. Continues an earlier download, or waits for one that runs.
  void download(const std::string& file, const Report& report);

 private:
  struct Blob {
    std::string hash;
    int64_t size;
  };

  Json get_json(const std::string& url);
  void list_page(const Json& entries);
  void download_blob(const std::string& file, const std::filesystem::path& partial, const std::function<void()>& tick);

  /// Repeats `attempt` until it succeeds, fails for good, or fails a few times without raising `furthest`.
  void persist(const std::function<HttpClient::Outcome()>& attempt, const int64_t& furthest);
  [[noreturn]] void explain(const HttpClient::Outcome& failure) const;

  HubSettings settings_;
  std::string name_;
  RepositoryCache cache_;
  HttpClient http_;
  Snapshot snapshot_;
  std::map<std::string, Blob> blobs_;  ///< by file name
  bool is_recorded_ = false;
};

}  // namespace quern
