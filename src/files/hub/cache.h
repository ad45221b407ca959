#pragma once

#include <filesystem>
#include <vector>

#include "files/hub/choice.h"

namespace quern {

/// A repository's files at one commit.
struct Snapshot {
  std::string commit;
  FileNames files;
};

/// Whether `text` is a commit or a file's hash, and so is safe as a file name.
bool is_hash(std::string_view text);

/// One repository's part of the cache that Quern shares with huggingface_hub:
///
///   .locks/models--USER--REPO/HASH.lock
///   models--USER--REPO/blobs/HASH                 a whole file; HASH.incomplete until then
///                      snapshots/COMMIT/PATH      a link to its blob
///                      refs/main                  the commit that was last seen
///                      quern/COMMIT/              ours alone: the list of the commit's files, and conversions
class RepositoryCache {
 public:
  /// Fails unless `repository` is a valid USER/REPO.
  RepositoryCache(const std::filesystem::path& root, const std::string& repository);

  std::filesystem::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  std::filesystem::path lock(const std::string& hash) const { return locks_ / (hash + ".lock"); }
  std::filesystem::path snapshot_folder(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path own_folder(const std::string& commit) const { return folder_ / "quern" / commit; }

  /// What the main branch has been, the latest first. A snapshot that Quern recorded lists the hub's files, whether
  /// they are here or not. One that only other tools made lists those that are here.
  std::vector<Snapshot> snapshots() const;

  /// Makes the folders for a snapshot, and notes it as the main branch.
  void record(const Snapshot& snapshot) const;

  /// Puts a blob into a snapshot.
  void link(const std::string& commit, const std::string& file, const std::string& hash) const;

 private:
  FileNames files_of(const std::string& commit) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace quern
