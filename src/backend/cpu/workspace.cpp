#include "backend/cpu/workspace.h"

#include <algorithm>

namespace quern::cpu {
namespace {

int64_t angle_floats(const Rotation& rotation) { return 4 * std::ssize(rotation.frequencies); }

}  // namespace

void Scratch::need(int64_t bytes) { bytes_ = std::max(bytes_, round_up(bytes, kCacheLine)); }

Workspace::Workspace(const Program& program, Capacity capacity) : program(program), capacity_(capacity) {
  const int64_t column_bytes = capacity.rows * sizeof(float);
  for (const Buffer& buffer : program.buffers) buffers_.push_back(Mapping::zeroed(buffer.width * column_bytes));
  for (const Rotation& rotation : program.rotations)
    angles_.push_back(Mapping::zeroed(angle_floats(rotation) * column_bytes));
  for (int layer = 0; layer < std::ssize(program.cache_layers); ++layer) {
    layer_offsets_.push_back(page_halves_);
    page_halves_ += int64_t{program.cache_layers[layer].heads} * head_layout(layer).page_halves();
  }
  cache_ = Mapping::zeroed(capacity.pages * page_halves_ * sizeof(uint16_t));
}

float* Workspace::angles(int rotation, int64_t row) const {
  return angles_[rotation].data<float>() + row * angle_floats(program.rotations[rotation]);
}

HeadLayout Workspace::head_layout(int layer) const {
  const int size = program.cache_layers[layer].head_size;
  return {size, static_cast<int>(round_up(size, kWidestLanes))};
}

}  // namespace quern::cpu
