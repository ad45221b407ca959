#pragma once

#include "cli/bench/results.h"
#include "quern/session.h"

namespace quern::cli {

/// Gathers the time by op over some stretches of a session's work, and the machine's limits around them.
class Profiler {
 public:
  /// Does nothing unless `is_on`.
  Profiler(Session& session, bool is_on) : session_(session), is_on_(is_on) {}

  /// Runs a stretch, which returns its seconds, and returns those.
  double time(const std::function<double()>& stretch);

  /// Adds what it has gathered to a result, under "profile".
  void add_to(Json& result);

 private:
  Session& session_;
  bool is_on_;
  std::vector<MachineLimits> limits_;
  double seconds_ = 0;
};

/// A profile as a table, with the slowest ops first.
void write_profile(const std::string& test, const Json& profile);

}  // namespace quern::cli
