#include "backend/gpu/gpu_backend.h"

#include <utility>

#include "backend/gpu/steps.h"
#include "base/stopwatch.h"
#include "ops/work.h"

namespace quern::gpu {
namespace {

/// Larger passes are rarely alike, and hide the time that it takes to launch.
constexpr int kMostRecordedRows = 64;
constexpr size_t kMostRecordings = 1024;

/// A program's steps, and the memory that they will need.
struct Plan {
  Plan(const Program& program, const Capacity& capacity, const Processor& processor, ThreadPool& pool)
      : workspace(program, capacity, processor, pool),
        all_rows(workspace.memory, capacity, capacity.rows, false),
        output_rows(workspace.memory, capacity, capacity.output_rows, true),
        first_output_op(program.first_output_op()) {
    for (const Op& op : program.ops) {
      const PassTable& table = table_of(static_cast<int>(steps.size()));
      steps.push_back(std::visit([&](const auto& each) { return make_step(each, workspace, table); }, op));
    }
  }

  const PassTable& table_of(int op) const { return op < first_output_op ? all_rows : output_rows; }

  Workspace workspace;
  PassTable all_rows;
  PassTable output_rows;
  int first_output_op;
  std::vector<Step> steps;
};

class GpuBackend final : public StagedBackend {
 public:
  GpuBackend(const Program& program, const Capacity& capacity, Processor& processor, ThreadPool& pool)
      : StagedBackend(program),
        processor_(processor),
        device_(processor.device()),
        plan_(program, capacity, processor, pool) {}

  /// Not in the constructor, so that a failure still waits for what it has queued.
  void load() {
    is_busy_ = true;
    plan_.workspace.memory.allocate(device_);
    is_busy_ = false;
  }

  ~GpuBackend() override {
    try {
      settle();
    } catch (const Error&) {
      // A lost device uses its memory no more.
    }
  }

  void start(Batch batch) override {
    settle();
    if (recordings_.size() > kMostRecordings) recordings_.clear();
    is_busy_ = true;
    for (PassTable* table : {&plan_.all_rows, &plan_.output_rows})
      table->assign(batch, has_full_layers_, has_window_layers_, device_);
  }

  void run_ops(int first, int end, std::span<OpCost> op_costs) override {
    is_busy_ = true;
    if (!op_costs.empty()) {
      for (int op = first; op < end; ++op) op_costs[op - first] += time_op(op);
    } else if (plan_.all_rows.shape().rows > kMostRecordedRows) {
      for (const Launch& launch : launches_of(first, end)) device_.launch(launch);
    } else {
      std::function<void()>& replay = recordings_[{first, end, plan_.all_rows.shape(), plan_.output_rows.shape()}];
      if (!replay) replay = record(first, end);
      replay();
    }
  }

  std::span<float> read(Buffer buffer, int rows) override {
    const std::span<float> values = received_.take(int64_t{rows} * buffer.width, device_);
    is_busy_ = true;
    if (!values.empty()) device_.read(plan_.workspace.buffer(buffer).handle.get(), std::as_writable_bytes(values));
    settle();
    return values;
  }

  void write(Buffer buffer, std::span<const float> rows) override {
    if (rows.empty()) return;
    if (is_sending_) settle();
    const std::span<float> values = sent_.take(std::ssize(rows), device_);
    std::ranges::copy(rows, values.begin());
    is_busy_ = is_sending_ = true;
    device_.write(plan_.workspace.buffer(buffer).handle.get(), 0, std::as_bytes(values));
  }

  void copy_slot(int from, int to) override { copy_within(plan_.workspace.states, from, to); }
  void copy_page(bool windowed, int from, int to) override { copy_within(plan_.workspace.pages[windowed], from, to); }

 private:
  /// Memory of the host's, which grows to the most that is copied at once.
  struct Staging {
    std::span<float> take(int64_t count, Device& device) {
      if (count > size) memory = device.allocate_on_host(kF32.bytes(count));
      size = std::max(size, count);
      return {static_cast<float*>(memory.get()), static_cast<size_t>(count)};
    }

    Handle memory;
    int64_t size = 0;
  };

  void copy_within(const Workspace::Arrays& arrays, int from, int to) {
    Launches launches{processor_};
    for (const auto& [array, words] : arrays)
      launches.add({"copy_within", kLeastGroup}, {groups_for(words, kLeastGroup), 1, 1}, {array, words, from, to});
    is_busy_ = true;
    for (const Launch& launch : launches.all) device_.launch(launch);
  }

  void settle() {
    is_sending_ = false;
    if (std::exchange(is_busy_, false)) device_.wait();
  }

  std::vector<Launch> launches_of(int first, int end) const {
    Launches launches{processor_};
    for (int op = first; op < end; ++op) {
      if (const PassShape& pass = plan_.table_of(op).shape(); pass.rows > 0) plan_.steps[op](pass, launches);
    }
    return std::move(launches.all);
  }

  std::function<void()> record(int first, int end) const {
    std::vector<Launch> launches = launches_of(first, end);
    return launches.empty() ? [] {} : device_.record(std::move(launches));
  }

  /// Its time includes a wait for the device.
  OpCost time_op(int op) const {
    const Pass& pass = plan_.table_of(op).pass();
    if (pass.rows.empty()) return {};
    const std::vector<Launch> launches = launches_of(op, op + 1);
    device_.wait();
    OpCost cost{.calls = 1, .work = work_of(program_.ops[op], program_, plan_.workspace.capacity.formats, pass)};
    const Stopwatch stopwatch;
    for (const Launch& launch : launches) {
      device_.launch(launch);
      cost.pieces = std::max(cost.pieces, int64_t{launch.groups[0]} * launch.groups[1] * launch.groups[2]);
    }
    device_.wait();
    cost.seconds = stopwatch.seconds();
    return cost;
  }

  Processor& processor_;
  Device& device_;
  Plan plan_;
  bool has_full_layers_ = program_.page_bytes(false, {}) > 0;
  bool has_window_layers_ = program_.page_bytes(true, {}) > 0;
  std::map<std::tuple<int, int, PassShape, PassShape>, std::function<void()>> recordings_;
  Staging received_;
  Staging sent_;
  bool is_busy_ = false;
  bool is_sending_ = false;
};

}  // namespace

MemoryNeed memory_need(const Program& program, const Capacity& capacity, const Processor& processor, ThreadPool& pool) {
  const Plan plan(program, capacity, processor, pool);
  return {plan.workspace.memory.bytes(), plan.workspace.memory.largest().bytes};
}

std::unique_ptr<StagedBackend> make_backend(const Program& program, const Capacity& capacity, Processor& processor,
                                            ThreadPool& pool) {
  auto backend = std::make_unique<GpuBackend>(program, capacity, processor, pool);
  backend->load();
  return backend;
}

}  // namespace quern::gpu
