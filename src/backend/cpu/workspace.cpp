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
  shared_sums.allocate(1);
  own_sums.allocate(threads);
  slots_ = Mapping::zeroed(capacity_.slots * slot_floats_ * sizeof(float));
}

void Workspace::note_use(Batch batch) {
  used_rows_ = std::max(used_rows_, std::ssize(batch));
  used_output_rows_ = std::max(used_output_rows_, std::ranges::count_if(batch, &Row::wants_logits));
  for (const Row& row : batch) {
    note_slot(row.slot);
    for (const auto& [pool, pages] : {std::pair(&pools_[0], row.pages), {&pools_[1], row.window_pages}}) {
      if (pool->page_bytes > 0) pool->used_pages = std::max(pool->used_pages, pages[row.position / kPageTokens] + 1);
    }
  }
}

int64_t Workspace::used_bytes() const {
  int64_t floats = used_slots_ * slot_floats_;
  for (const Buffer& buffer : program.buffers)
    floats += buffer.width * (buffer.id == program.logits.id ? used_output_rows_ : used_rows_);
  int64_t bytes = kF32.bytes(floats);
  for (const Pool& pool : pools_) bytes += pool.used_pages * pool.page_bytes;
  for (const Scratch* scratch : {&shared, &per_worker, &shared_sums, &own_sums}) bytes += scratch->total_bytes();
  return bytes;
}

float* Workspace::angles(int rotation, int64_t row) const {
  return angles_[rotation].data<float>() + row * angle_floats(program.rotations[rotation]);
}

}  // namespace quern::cpu
