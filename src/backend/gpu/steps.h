#pragma once

#include "backend/gpu/pass_table.h"
#include "backend/gpu/processor.h"
#include "backend/gpu/weights.h"
#include "base/arithmetic.h"
#include "ops/program.h"

namespace quern::gpu {

/// A kernel's argument, from what steps hold.
struct Argument : Launch::Argument {
  Argument(const Memory* memory) : variant(memory == nullptr ? nullptr : memory->handle.get()) {}
  Argument(const Memory& memory) : Argument(&memory) {}
  Argument(int value) : variant(value) {}
  Argument(float value) : variant(value) {}
};

/// Collects the launches of some steps.
struct Launches {
  void add(const KernelSpec& spec, std::array<int, 3> groups, const std::vector<Argument>& arguments) {
    all.push_back(processor.prepare(spec, groups, {arguments.begin(), arguments.end()}));
  }

  /// One for each part of the weights, which come first among the arguments.
  void add(const KernelSpec& spec, std::array<int, 3> groups, const MatrixStack& weights,
           const std::vector<Argument>& rest) {
    for (const auto& [memory, first_strip, end_strip] : weights.parts) {
      std::vector<Argument> arguments{memory, first_strip, end_strip, weights.units};
      arguments.insert(arguments.end(), rest.begin(), rest.end());
      add(spec, groups, arguments);
    }
  }

  Processor& processor;
  std::vector<Launch> all;
};

/// An op bound to its weights and memory, which gives its launches for a pass of at least one row.
using Step = std::function<void(const PassShape& pass, Launches& launches)>;

inline int groups_for(int64_t items, int group) { return static_cast<int>(ceil_div(items, group)); }

/// What steps are bound to. It, the program and the processor must outlive them.
class Workspace {
 public:
  Workspace(const Program& program, const Capacity& capacity, const Processor& processor, ThreadPool& pool)
      : program(program),
        capacity(capacity),
        processor(processor),
        weights(memory, processor.info().limits.largest_allocation, pool) {
    while (buffers_.size() < program.buffers.size()) buffers_.push_back(&memory.add("a buffer of rows"));
  }

  /// Memory that is the same for all steps that name its role, with room for at least `bytes`.
  Memory& shared(const std::string& role, int64_t bytes) {
    Memory*& found = shared_[role];
    if (found == nullptr) found = &memory.add(role);
    found->need(bytes);
    return *found;
  }

  /// With room for the rows of `table`.
  const Memory* buffer(Buffer buffer, const PassTable& table) {
    buffers_[buffer.id]->need(kF32.bytes(int64_t{table.most_rows} * buffer.width));
    return buffers_[buffer.id];
  }
  const Memory& buffer(Buffer buffer) const { return *buffers_[buffer.id]; }

  /// An op's recurrent state, for every slot.
  const Memory* add_state(int floats) {
    const Memory* state = &memory.add("a layer's recurrent state", kF32.bytes(int64_t{capacity.slots} * floats));
    states[state] = floats;
    return state;
  }

  const Program& program;
  const Capacity capacity;
  const Processor& processor;
  MemoryPlan memory;
  Weights weights;
  /// Each with the 32-bit words that a slot or a page takes in it.
  using Arrays = std::map<const Memory*, int>;
  Arrays states;
  Arrays pages[2];  ///< of the layers without a window, and with one

 private:
  std::vector<Memory*> buffers_;
  std::map<std::string, Memory*> shared_;
};

/// An RmsNorm, or none, as kernels take it.
struct NormArguments {
  NormArguments(const std::optional<RmsNorm>& norm, Workspace& workspace)
      : weights(norm ? &workspace.memory.constant(norm->weights) : nullptr), epsilon(norm ? norm->epsilon : 0) {}

  KernelSpec kernel(const std::string& name, int group) const {
    return KernelSpec{name, group}.define("NORMALIZES", weights != nullptr);
  }

  const Memory* weights;
  float epsilon;
};

Step make_step(const Embed& op, Workspace& workspace, const PassTable& table);
Step make_step(const Normalize& op, Workspace& workspace, const PassTable& table);
Step make_step(const Gate& op, Workspace& workspace, const PassTable& table);
Step make_step(const Deinterleave& op, Workspace& workspace, const PassTable& table);
Step make_step(const Matmul& op, Workspace& workspace, const PassTable& table);
Step make_step(const GatedMatmul& op, Workspace& workspace, const PassTable& table);
Step make_step(const Experts& op, Workspace& workspace, const PassTable& table);
Step make_step(const Rope& op, Workspace& workspace, const PassTable& table);
Step make_step(const CacheStore& op, Workspace& workspace, const PassTable& table);
Step make_step(const Attention& op, Workspace& workspace, const PassTable& table);
Step make_step(const Convolution& op, Workspace& workspace, const PassTable& table);
Step make_step(const DeltaRule& op, Workspace& workspace, const PassTable& table);

/// Takes the table of the output rows.
Step make_step(const KeepOutputRows& op, Workspace& workspace, const PassTable& table);

}  // namespace quern::gpu
