#pragma once

#include <algorithm>

#include "ops/program.h"

namespace quern {

/// A back end that can stop between ops, so that another can run those that its program leaves out.
class StagedBackend : public Backend {
 public:
  explicit StagedBackend(const Program& program) : program_(program) {}

  std::span<float> run(Batch batch) final {
    start(batch);
    run_ops(0, static_cast<int>(program_.ops.size()), costs);
    return read(program_.logits, static_cast<int>(std::ranges::count_if(batch, &Row::wants_logits)));
  }

  virtual void start(Batch batch) = 0;

  /// May return before they are done. `op_costs` are none, or one for each of these ops.
  virtual void run_ops(int first, int end, std::span<OpCost> op_costs) = 0;

  /// A buffer's first rows, once all ops so far are done. They last until the next call.
  virtual std::span<float> read(Buffer buffer, int rows) = 0;

  virtual void write(Buffer buffer, std::span<const float> rows) = 0;

 protected:
  const Program& program_;
};

}  // namespace quern
