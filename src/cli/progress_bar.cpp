#include "cli/progress_bar.h"

#include <unistd.h>
#include <print>

#include <algorithm>

#include "cli/terminal.h"

namespace quern::cli {

void ProgressBar::show(std::string_view task, int64_t done, int64_t total) {
  constexpr int kWidth = 30;
  constexpr double kSecondsBetweenDraws = 0.1;
  guard_.throw_if_interrupted();
  if (task != task_) {
    end_line();
    task_ = task;
    std::println(stderr, "{}", printable(task));
  }
  if (isatty(STDERR_FILENO) == 0 || total <= 0) return;
  if (line_is_open_ && done < total && since_drawn_.seconds() < kSecondsBetweenDraws) return;
  const double share = std::clamp(static_cast<double>(done) / total, 0.0, 1.0);
  std::print(stderr, "\r  [{:<{}}] {:3.0f}%  {} of {}\033[K", std::string(share * kWidth, '#'), kWidth, 100 * share,
             format_bytes(done), format_bytes(total));
  since_drawn_.lap();
  line_is_open_ = true;
}

void ProgressBar::end_line() {
  if (std::exchange(line_is_open_, false)) std::fputc('\n', stderr);
}

}  // namespace quern::cli
