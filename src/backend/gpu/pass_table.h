#pragma once

#include "backend/gpu/kernels/layout.h"
#include "backend/gpu/memory.h"
#include "ops/pass.h"

namespace quern::gpu {

/// All that a pass's launches depend on. The rest, such as tokens and positions, is in its table, so that one recording
/// serves every token.
struct PassShape {
  int rows = 0;
  int runs = 0;
  int single_rows = 0;  ///< those of the runs that are no prompts
  int tile_runs = 0;    ///< pieces of the others
  bool moves_rows = false;

  auto operator<=>(const PassShape&) const = default;
};

/// A pass as the kernels read it.
class PassTable {
 public:
  PassTable(MemoryPlan& plan, const Capacity& capacity, int most_rows, bool outputs_only);

  /// Queues the writing. The device must be waited for before the next call.
  void assign(Batch batch, bool has_full_layers, bool has_window_layers, Device& device);

  const Pass& pass() const { return pass_; }
  const PassShape& shape() const { return shape_; }

  template <class T>
  struct List {
    Memory& memory;
    std::vector<T> values;
    std::vector<T> written;  ///< to the device, which need not be told again
  };

  const int most_rows;
  List<PassRow> rows;
  List<int> pages;
  List<Run> runs;
  List<int> single_rows;
  List<Run> tile_runs;

 private:
  int add_pages(const int* list, const Row& last);

  bool outputs_only_;
  Pass pass_;
  PassShape shape_;
};

}  // namespace quern::gpu
