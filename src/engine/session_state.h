#pragma once

#include "engine/hardware.h"
#include "state/prefix_cache.h"

namespace quern {

struct Session::State {
  /// A draft model's is given the threads of the model that it drafts for.
  State(Model from, const SessionOptions& wanted, std::shared_ptr<cpu::Processor> threads = nullptr);

  Sequence& sequence(int index);

  /// As Session::read().
  void read(std::span<const Input> inputs, const LogitsSink& sink);

  Model model;
  Hardware hardware;
  const SessionPlan& plan = hardware.plan;
  Store store;
  PrefixCache cache;
  std::unique_ptr<State> draft;
  std::vector<OpCost> costs;

 private:
  void check(const Input& input);
  void run_batch(const LogitsSink& sink);

  std::vector<Row> batch_;
  int batch_outputs_ = 0;
};

}  // namespace quern
