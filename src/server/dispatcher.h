#pragma once

#include <condition_variable>
#include <mutex>

#include "quern/scheduler.h"

namespace quern::server {

/// Hands requests from any thread to a scheduler on one, and counts what it does.
class Dispatcher {
 public:
  struct Totals {
    int64_t prompt_tokens = 0;
    int64_t cached_tokens = 0;
    int64_t generated_tokens = 0;
    int64_t drafted_tokens = 0;
    int64_t accepted_tokens = 0;
    double prompt_seconds = 0;
    double generation_seconds = 0;
    Scheduler::Load load;
  };

  /// `queue_limit` replies may wait, besides those that the session has sequences for.
  Dispatcher(Session& served_by, int queue_limit);

  /// Fails if there is no room for so many more replies, or the server is stopping.
  void check_room(size_t replies) const;

  /// All or none, as check_room() says. `accepted` is called before any listener is.
  void submit(std::vector<Scheduler::Request> requests, const std::function<void()>& accepted);

  /// Does the work until `stops` says so, which is asked between passes. Then it stops all replies.
  void run(const std::function<bool()>& stops);

  /// For a listener: `send` is called before a pass would keep it waiting long enough to notice. Waking the
  /// connections' thread and a client for every token would take the cores from a fast model.
  void send_soon(std::function<void()> send) { unsent_.push_back(std::move(send)); }

  /// Every listener calls it once, with null if it has failed.
  void count(const Reply* reply);

  Totals totals() const;

  Session& session;

 private:
  void expect_room(size_t replies) const;
  void send_unsent();

  size_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable arrival_;
  std::vector<Scheduler::Request> arrived_;
  size_t unfinished_ = 0;
  bool has_stopped_ = false;
  Totals totals_;
  std::vector<std::function<void()>> unsent_;  ///< only the scheduler's thread uses it
};

}  // namespace quern::server
