#include "backend/cpu/workspace.h"

#include <algorithm>

namespace quern::cpu {
namespace {

int64_t angle_floats(const Rotation& rotation) { return 4 * std::ssize(rotation.frequencies); }

HeadLayout lay_out_head(int size, CacheFormats formats) {
  const auto padded_size = static_cast<int>(round_up(size, kHeadPadding));
  const auto bytes = [&](const Format* format) { return static_cast<int>(kPageTokens * format->bytes(padded_size)); };
  return {size, padded_size, formats, bytes(formats.keys), bytes(formats.keys) + bytes(formats.values)};
}

}  // namespace

void Scratch::need(int64_t bytes) { bytes_ = std::max(bytes_, round_up(bytes, kCacheLine)); }

Workspace::Workspace(const Program& program, Capacity capacity) : program(program), capacity_(capacity) {
  const int64_t column_bytes = capacity.rows * sizeof(float);
  for (const Buffer& buffer : program.buffers) buffers_.push_back(Mapping::zeroed(buffer.width * column_bytes));
  for (const Rotation& rotation : program.rotations)
    angles_.push_back(Mapping::zeroed(angle_floats(rotation) * column_bytes));
  for (const CacheLayer& layer : program.cache_layers) {
    int64_t& page_bytes = pools_[layer.window > 0].page_bytes;
    layers_.push_back({lay_out_head(layer.head_size, capacity.formats), layer.window > 0, page_bytes});
    page_bytes += int64_t{layer.heads} * layers_.back().layout.page_bytes;
  }
  pools_[0].memory = Mapping::zeroed(capacity.pages * pools_[0].page_bytes);
  pools_[1].memory = Mapping::zeroed(capacity.window_pages * pools_[1].page_bytes);
}

void Workspace::allocate(int threads) {
  shared.allocate(1);
  per_worker.allocate(threads);
  slots_ = Mapping::zeroed(capacity_.slots * slot_floats_ * sizeof(float));
}

float* Workspace::angles(int rotation, int64_t row) const {
  return angles_[rotation].data<float>() + row * angle_floats(program.rotations[rotation]);
}

}  // namespace quern::cpu
