#pragma once

#include <string>

#include "base/stopwatch.h"
#include "cli/interrupt.h"
#include "quern/progress.h"

namespace quern::cli {

/// Shows progress on standard error: a bar on a terminal, and elsewhere a line for each task. While it lives, Ctrl-C
/// stops the task by an exception, so that it leaves no half file.
class ProgressBar {
 public:
  ~ProgressBar() { end_line(); }

  Progress callback() {
    return [this](std::string_view task, int64_t done, int64_t total) { show(task, done, total); };
  }

 private:
  void show(std::string_view task, int64_t done, int64_t total);
  void end_line();

  InterruptGuard guard_;
  std::string task_;
  Stopwatch since_drawn_;
  bool line_is_open_ = false;
};

}  // namespace quern::cli
