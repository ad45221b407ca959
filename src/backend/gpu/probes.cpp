#include "backend/gpu/probes.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "backend/gpu/tiles.h"
#include "base/stopwatch.h"

namespace quern::gpu {
namespace {

/// Small whole numbers, whose sums are exact in any order and precision, and room for as many results.
struct Trial {
  Trial(Device& device, int input_count, int output_count)
      : inputs(input_count),
        outputs(output_count),
        input_memory(device.allocate(kF32.bytes(input_count))),
        output_memory(device.allocate(kF32.bytes(output_count))),
        device_(device) {
    std::minstd_rand random;
    for (float& input : inputs) input = static_cast<float>(random() % 15) - 7;
    device.write(input_memory.get(), 0, std::as_bytes(std::span(inputs)));
    device.wait();
  }

  void run(const Launch& launch) {
    device_.launch(launch);
    device_.read(output_memory.get(), std::as_writable_bytes(std::span(outputs)));
    device_.wait();
  }

  std::vector<float> inputs;
  std::vector<float> outputs;
  Handle input_memory;
  Handle output_memory;

 private:
  Device& device_;
};

struct TileTrial : Trial {
  TileTrial(Processor& processor, const Tile& tile)
      : Trial(processor.device(), (tile.rows + tile.columns) * tile.depth(), tile.rows * tile.columns) {}

  Launch launch(Processor& processor, const Tile& tile, int groups, int repeats) const {
    return processor.prepare(tile.kernel("tile_trial"), {groups, 1, 1},
                             {input_memory.get(), repeats, output_memory.get()});
  }
};

Tile largest_tile(const Processor& processor) { return product_tile(processor.info(), false, 1 << 12, 1 << 16); }

/// One launch's share of a run of them that is long enough to hide the wait.
double seconds_for(Device& device, const Launch& launch) {
  constexpr double kLongEnough = 0.02;
  device.launch(launch);
  device.wait();
  for (int count = 1;; count *= 4) {
    const Stopwatch stopwatch;
    for (int i = 0; i < count; ++i) device.launch(launch);
    device.wait();
    if (const double seconds = stopwatch.seconds(); seconds > kLongEnough) return seconds / count;
  }
}

}  // namespace

bool sub_groups_work(Processor& processor) {
  Trial trial(processor.device(), kLeastGroup, kLeastGroup);
  trial.run(
      processor.prepare({"lane_trial", kLeastGroup}, {1, 1, 1}, {trial.input_memory.get(), trial.output_memory.get()}));
  return std::ranges::count(trial.outputs, std::reduce(trial.inputs.begin(), trial.inputs.end())) == kLeastGroup;
}

bool tiles_work(Processor& processor) {
  const Tile tile = largest_tile(processor);
  TileTrial trial(processor, tile);
  trial.run(trial.launch(processor, tile, 1, 1));
  const auto line = [&](int index) { return trial.inputs.begin() + index * tile.depth(); };
  for (int i = 0; i < std::ssize(trial.outputs); ++i) {
    const int row = i / tile.columns;
    if (trial.outputs[i] != std::inner_product(line(row), line(row + 1), line(tile.rows + i % tile.columns), 0.0F))
      return false;
  }
  return true;
}

double bytes_per_second(Processor& processor) {
  constexpr int kItemPieces = 8;
  Device& device = processor.device();
  const std::vector<std::byte> ones(1 << 20, std::byte{1});
  const int64_t bytes = std::min<int64_t>(512, processor.info().limits.largest_allocation >> 20) << 20;
  const Handle memory = device.allocate(bytes);
  for (int64_t offset = 0; offset < bytes; offset += std::ssize(ones)) device.write(memory.get(), offset, ones);
  device.wait();
  KernelSpec spec{"read_memory", processor.group(256)};
  spec.define("ITEM_PIECES", kItemPieces);
  const auto groups = static_cast<int>(bytes / 16 / kItemPieces / spec.group);
  return bytes / seconds_for(device, processor.prepare(spec, {groups, 1, 1}, {memory.get(), memory.get()}));
}

double operations_per_second(Processor& processor) {
  constexpr int kRepeats = 256;
  const Tile tile = largest_tile(processor);
  const TileTrial trial(processor, tile);
  const int groups = 16 * processor.info().limits.compute_units;
  const double operations = 2.0 * groups * kRepeats * tile.rows * tile.columns * tile.depth();
  return operations / seconds_for(processor.device(), trial.launch(processor, tile, groups, kRepeats));
}

}  // namespace quern::gpu
