#pragma once

#include <utility>
#include <vector>

#include "backend/cpu/kernel_table.h"
#include "base/arithmetic.h"
#include "base/mapping.h"
#include "base/thread_pool.h"
#include "ops/program.h"

namespace quern::cpu {

using Worker = ThreadPool::Worker;

/// Memory whose contents last for one step only. Steps say what they need when they are made.
class Scratch {
 public:
  void need(int64_t bytes);
  void allocate(int copies) { memory_ = Mapping::zeroed(bytes_ * copies); }
  uint8_t* copy(int index) const { return memory_.data() + index * bytes_; }

 private:
  int64_t bytes_ = 0;
  Mapping memory_;
};

/// Hands out the parts of a scratch area one after another, each on its own cache lines.
class Carver {
 public:
  explicit Carver(uint8_t* memory) : next_(memory) {}

  template <class T>
  T* take(int64_t count) {
    return reinterpret_cast<T*>(std::exchange(next_, next_ + room_for<T>(count)));
  }

  template <class T>
  static int64_t room_for(int64_t count) {
    return round_up(count * static_cast<int64_t>(sizeof(T)), kCacheLine);
  }

 private:
  uint8_t* next_;
};

/// The memory that steps work in: buffers, rotation tables, the cache and scratch.
class Workspace {
 public:
  Workspace(const Program& program, Capacity capacity);

  int max_rows() const { return capacity_.rows; }
  int max_spans() const { return static_cast<int>(ceil_div(capacity_.pages, kSpanPages)); }

  float* row(const Buffer& buffer, int64_t index) const {
    return buffers_[buffer.id].data<float>() + index * buffer.width;
  }

  /// A row's cosines and then its sines, each as many as the values that the rotation turns.
  float* angles(int rotation, int64_t row) const;

  HeadLayout head_layout(int layer) const;
  uint16_t* cached_head(int page, int layer, int head) const {
    return cache_.data<uint16_t>() + page * page_halves_ + layer_offsets_[layer] +
           head * head_layout(layer).page_halves();
  }

  const Program& program;
  Scratch shared;
  Scratch per_worker;

 private:
  Capacity capacity_;
  std::vector<Mapping> buffers_;
  std::vector<Mapping> angles_;
  std::vector<int64_t> layer_offsets_;
  int64_t page_halves_ = 0;
  Mapping cache_;
};

}  // namespace quern::cpu
