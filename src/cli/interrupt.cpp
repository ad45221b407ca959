#include "cli/interrupt.h"

#include <atomic>

namespace quern::cli {
namespace {

std::atomic<int> noted_signal = 0;

}  // namespace

InterruptGuard::InterruptGuard(std::initializer_list<int> signals) {
  noted_signal = 0;
  struct sigaction action{};
  action.sa_handler = [](int signal) { noted_signal = signal; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;  // A second signal ends the process at once.
  for (const int signal : signals) {
    sigaction(signal, nullptr, &earlier_actions_[signal]);
    if (earlier_actions_[signal].sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);  // as under nohup
  }
}

InterruptGuard::~InterruptGuard() {
  for (const auto& [signal, action] : earlier_actions_) sigaction(signal, &action, nullptr);
}

bool InterruptGuard::interrupted() const { return noted_signal != 0; }

void InterruptGuard::throw_if_interrupted() const {
  if (interrupted()) throw Interrupted{noted_signal};
}

}  // namespace quern::cli
