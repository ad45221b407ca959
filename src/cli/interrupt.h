#pragma once

#include <csignal>
#include <initializer_list>
#include <map>

namespace quern::cli {

/// Unwinds a command that a signal has stopped.
struct Interrupted {
  int signal;
};

/// While it lives, these signals are noted instead of ending the process. Only one guard may live at a time.
class InterruptGuard {
 public:
  explicit InterruptGuard(std::initializer_list<int> signals = {SIGINT, SIGTERM, SIGHUP});
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  bool interrupted() const;
  void throw_if_interrupted() const;

 private:
  std::map<int, struct sigaction> earlier_actions_;
};

}  // namespace quern::cli
