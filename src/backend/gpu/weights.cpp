#include "backend/gpu/weights.h"

#include <cstring>

#include "backend/gpu/kernel_source.h"
#include "backend/gpu/kernels/layout.h"
#include "base/arithmetic.h"
#include "base/mapping.h"

namespace quern::gpu {
namespace {

constexpr int kMostTileStrips = 8;
constexpr int kMostUnitWords = 64;
constexpr int64_t kStagedBytes = 16 << 20;

struct StripShape {
  explicit StripShape(const Tensor& matrix)
      : unit(*matrix.format),
        units(static_cast<int>(ceil_div(matrix.columns(), unit.weights))),
        count(static_cast<int>(ceil_div(matrix.rows(), kStripRows))),
        words(int64_t{units} * kStripRows * unit.words) {}

  int64_t bytes() const { return 4 * words; }

  UnitShape unit;
  int units;
  int count;  ///< in the matrix
  int64_t words;
};

/// Missing rows and columns become zeros.
void reorder_strip(const Tensor& matrix, const StripShape& shape, int strip, uint32_t* target) {
  const auto [weights, bytes, words] = shape.unit;
  const int64_t row_bytes = matrix.row_bytes();
  const int rows = std::min<int64_t>(kStripRows, matrix.rows() - strip * kStripRows);
  for (int64_t first = 0; first < row_bytes; first += bytes, target += kStripRows * words) {
    for (int row = 0; row < kStripRows; ++row) {
      uint32_t unit[kMostUnitWords];
      const int64_t given = row < rows ? std::min<int64_t>(bytes, row_bytes - first) : 0;
      if (given < 4 * words) std::fill(unit + given / 4, unit + words, 0);
      if (given > 0) std::memcpy(unit, matrix.data + (strip * kStripRows + row) * row_bytes + first, given);
      int word = 0;
      for (; word + 4 <= words; word += 4) std::memcpy(target + word * kStripRows + 4 * row, unit + word, 16);
      for (; word < words; ++word) target[word * kStripRows + row] = unit[word];
    }
  }
}

}  // namespace

const MatrixStack& Weights::add(const std::vector<const Tensor*>& matrices) {
  const Tensor& any = *matrices.front();
  const StripShape shape(any);
  const auto [entry, is_new] =
      stacks_.try_emplace(matrices, MatrixStack{any.format, static_cast<int>(any.rows()), shape.units});
  if (!is_new) return entry->second;

  const int granule = matrices.size() > 1 ? shape.count : kMostTileStrips;
  const int64_t part_strips = std::max<int64_t>(1, largest_allocation_ / shape.bytes() / granule) * granule;
  const int64_t strips = shape.count * std::ssize(matrices);
  for (int64_t start = 0; start < strips; start += part_strips) {
    const auto first = static_cast<int>(start);
    const auto end = static_cast<int>(std::min(strips, start + part_strips));
    Memory& memory = memory_.add(any.name, (end - first) * shape.bytes());
    memory.fill = [this, &held = entry->first, first, end](Device& device, void* target) {
      write(held, first, end, device, target);
    };
    entry->second.parts.push_back({&memory, first, end});
  }
  return entry->second;
}

void Weights::write(const std::vector<const Tensor*>& matrices, int first_strip, int end_strip, Device& device,
                    void* target) {
  const StripShape shape(*matrices.front());
  const int step = std::clamp<int64_t>(kStagedBytes / shape.bytes(), 1, end_strip - first_strip);
  const auto staged = std::make_unique_for_overwrite<uint32_t[]>(step * shape.words);
  for (int first = first_strip; first < end_strip;) {
    const Tensor& matrix = *matrices[first / shape.count];
    const int own_first = first % shape.count;
    const int count = std::min({step, end_strip - first, shape.count - own_first});
    pool_.run([&](ThreadPool::Worker& worker) {
      worker.for_each(count, [&](int64_t i) { reorder_strip(matrix, shape, own_first + i, &staged[i * shape.words]); });
    });
    device.write(target, (first - first_strip) * shape.bytes(),
                 std::as_bytes(std::span(staged.get(), count * shape.words)));
    if (matrix.in_mapped_file)
      release_pages({matrix.row(own_first * kStripRows),
                     matrix.row(std::min<int64_t>(matrix.rows(), (own_first + count) * kStripRows))});
    device.wait();
    first += count;
  }
}

}  // namespace quern::gpu
