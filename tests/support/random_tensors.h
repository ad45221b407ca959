#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "quant/tensor.h"

namespace quern {

/// Makes seeded random tensors, and owns them.
class RandomTensors {
 public:
  /// Uniform from -1 to 1.
  std::vector<float> values(int64_t count) {
    std::vector<float> result(count);
    for (float& value : result) value = std::uniform_real_distribution<float>(-1, 1)(random_);
    return result;
  }

  const Tensor& of(const std::vector<float>& floats, const std::vector<int64_t>& shape) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(floats.data());
    return keep(kF32, shape, {bytes, bytes + floats.size() * sizeof(float)});
  }

  /// Random bytes, drawn again until each block's largest weight is from peak / 8 to peak. So every bit of the format
  /// is used, which no quantizer would promise. Blocks repeat after a while, because the drawing is slow.
  const Tensor& matrix(const Format& format, int64_t columns, int64_t rows, float peak = 1) {
    constexpr int kDistinctBlocks = 61;
    std::vector<std::vector<uint8_t>> blocks;
    while (blocks.size() < kDistinctBlocks) {
      std::vector<uint8_t> block(format.block_bytes);
      std::ranges::generate(block, std::ref(random_));
      std::vector<float> weights(format.block_weights);
      decode(format, block.data(), weights);
      if (std::ranges::all_of(weights, [&](float weight) { return std::abs(weight) <= peak; }) &&
          std::ranges::any_of(weights, [&](float weight) { return std::abs(weight) >= peak / 8; })) {
        blocks.push_back(block);
      }
    }
    std::vector<uint8_t> bytes;
    while (std::ssize(bytes) < format.bytes(columns * rows)) {
      const std::vector<uint8_t>& block = blocks[random_() % blocks.size()];
      bytes.insert(bytes.end(), block.begin(), block.end());
    }
    return keep(format, {columns, rows}, std::move(bytes));
  }

 private:
  const Tensor& keep(const Format& format, const std::vector<int64_t>& shape, std::vector<uint8_t> bytes) {
    return tensors_.emplace_back(
        Tensor{.format = &format, .shape = shape, .data = storage_.emplace_back(std::move(bytes)).data()});
  }

  std::mt19937 random_;
  std::deque<std::vector<uint8_t>> storage_;
  std::deque<Tensor> tensors_;
};

}  // namespace quern
