#include "files/hub/repository.h"

#include <sys/file.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/descriptor.h"
#include "files/json.h"

namespace quern {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFailuresInARow = 4;
constexpr int kMaxListingPages = 100;
constexpr size_t kMaxNameLength = 1024;
constexpr std::chrono::milliseconds kReportInterval{100};

bool stays_inside(const std::string& name) {
  const fs::path path(name);
  return !name.empty() && name.size() <= kMaxNameLength && !name.contains('\0') && path.is_relative() &&
         !std::ranges::contains(path, "..");
}

/// -1 if there is no such file.
int64_t size_of(const fs::path& path) {
  std::error_code absent;
  return static_cast<int64_t>(fs::file_size(path, absent));
}

/// The query of the next page in a Link header, or nothing. Its host is left out: behind a mirror that is another one.
std::string next_query(const std::string& links) {
  const size_t end = links.find(">; rel=\"next\"");
  const size_t start = links.rfind('?', end);
  return end == std::string::npos || start == std::string::npos ? "" : links.substr(start, end - start);
}

}  // namespace

HubRepository::HubRepository(HubSettings settings, std::string name)
    : settings_(std::move(settings)), name_(std::move(name)), cache_(settings_.cache, name_), http_(settings_) {
  const std::string api = concat(settings_.endpoint, "/api/models/", name_);
  const Json commit = get_json(api + "/revision/main")["sha"];
  snapshot_.commit = commit.string();
  if (!is_hash(snapshot_.commit)) commit.reject("is not a commit");

  std::string query = "?recursive=true";
  for (int page = 0; !query.empty(); ++page) {
    if (page == kMaxListingPages) fail(name_, ": its list of files has more than ", kMaxListingPages, " pages");
    list_page(get_json(concat(api, "/tree/", snapshot_.commit, query)));
    query = next_query(http_.header("Link"));
  }
}

Json HubRepository::get_json(const std::string& url) {
  const std::string subject = name_ + ": the hub's reply";
  std::string body;
  const auto take = [&](std::string_view bytes) {
    if (body.append(bytes).size() > Json::kMaxBytes) fail(subject, " is larger than ", Json::kMaxBytes >> 20, " MiB");
  };
  const auto attempt = [&] {
    body.clear();
    return http_.get(url, 0, {.take = take});
  };
  persist(attempt, 0);
  return Json::parse(body, subject);
}

void HubRepository::list_page(const Json& entries) {
  for (const Json& entry : entries.items()) {
    if (entry["type"].string() != "file") continue;
    const std::string file = entry["path"].string();
    if (!stays_inside(file)) entry["path"].reject("is not a path within the repository");
    const Json content = entry["lfs"].or_else(entry);
    blobs_[file] = {content["oid"].string(), content["size"].integer(0, INT64_MAX)};
    snapshot_.files.insert(file);
  }
}

void HubRepository::download(const std::string& file, const Report& report) {
  if (!blobs_.contains(file)) fail(name_, " has no file ", file);
  const Blob& blob = blobs_.at(file);
  // The hub lists a gated model's files to everyone, with asterisks for their hashes.
  if (blob.hash.starts_with('*')) explain({.status = 403, .cause = "the model is gated"});
  if (!is_hash(blob.hash)) fail(name_, ": the hub gives no valid hash for ", file);
  if (!std::exchange(is_recorded_, true)) cache_.record(snapshot_);
  if (size_of(cache_.snapshot_folder(snapshot_.commit) / file) == blob.size) return;

  const fs::path whole = cache_.blob(blob.hash);
  const fs::path partial = whole.string() + ".incomplete";
  std::chrono::steady_clock::time_point next_report;
  const auto tick = [&] {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_report) return;
    next_report = now + kReportInterval;
    if (const int64_t done = std::max<int64_t>(size_of(partial), 0); done < blob.size) report(done, blob.size);
  };

  const Descriptor lock(cache_.lock(blob.hash), O_RDWR | O_CREAT);
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_errno("cannot lock ", cache_.lock(blob.hash).string());
    tick();
    std::this_thread::sleep_for(kReportInterval);
  }
  if (size_of(whole) != blob.size) {
    download_blob(file, partial, tick);
    fs::rename(partial, whole);
  }
  cache_.link(snapshot_.commit, file, blob.hash);
  report(blob.size, blob.size);
}

void HubRepository::download_blob(const std::string& file, const fs::path& partial, const std::function<void()>& tick) {
  const int64_t size = blobs_.at(file).size;
  const Descriptor output(partial, O_WRONLY | O_CREAT | O_APPEND);
  int64_t done = size_of(partial);
  const auto cut_to = [&](int64_t length) { fs::resize_file(partial, done = length); };
  if (done > size) cut_to(0);
  int64_t furthest = done;

  const auto start = [&](int64_t offset, int64_t announced) {
    if (announced >= 0 && announced != size)
      fail(name_, ": the hub lists ", size, " bytes for ", file, ", but sends ", announced, "; try again later");
    if (offset < 0 || offset > done) fail(name_, ": the hub sends the wrong part of ", file, "; try again later");
    cut_to(offset);
  };
  const auto take = [&](std::string_view bytes) {
    if (std::ssize(bytes) > size - done) {
      cut_to(0);
      fail(name_, ": the hub sends more than the ", size, " bytes that it lists for ", file, "; try again later");
    }
    if (!output.write_all(std::as_bytes(std::span(bytes)))) fail_errno("cannot write ", partial.string());
    done += std::ssize(bytes);
    furthest = std::max(furthest, done);
  };
  const std::string url =
      concat(settings_.endpoint, '/', name_, "/resolve/", snapshot_.commit, '/', http_.escape_path(file));
  const auto attempt = [&]() -> HttpClient::Outcome {
    if (done == size) return {.succeeded = true};
    HttpClient::Outcome outcome = http_.get(url, done, {start, take, tick});
    if (outcome.status == 416) {  // The server refuses the range.
      cut_to(0);
      outcome.may_pass = true;
    }
    if (outcome.succeeded && done < size) return {.may_pass = true, .cause = file + " ended early"};
    return outcome;
  };
  persist(attempt, furthest);
  if (fsync(output.get()) != 0) fail_errno("cannot write ", partial.string());
}

void HubRepository::persist(const std::function<HttpClient::Outcome()>& attempt, const int64_t& furthest) {
  for (int failures = 0;;) {
    const int64_t before = furthest;
    const HttpClient::Outcome outcome = attempt();
    if (outcome.succeeded) return;
    failures = furthest > before ? 1 : failures + 1;
    if (!outcome.may_pass || failures == kMaxFailuresInARow) explain(outcome);
    std::this_thread::sleep_for(settings_.first_retry_pause * (1 << (failures - 1)));
  }
}

void HubRepository::explain(const HttpClient::Outcome& failure) const {
  if (failure.status == 0) {
    fail(name_, ": cannot download from ", settings_.endpoint, " (", failure.cause,
         "); check the network and try again, which resumes the download");
  }
  const char* remedy = "try again later";
  if (failure.status == 404) remedy = "check the name";
  if (failure.status == 401 || failure.status == 403) {
    remedy = settings_.token.empty()
                 ? "check the name, and for a private or gated model get access on its page and set HF_TOKEN"
                 : "check the name, and that your token is valid and has access to the model";
  }
  fail(name_, ": the hub answered ", failure.status, failure.cause.empty() ? "" : " (" + failure.cause + ")", "; ",
       remedy);
}

}  // namespace quern
