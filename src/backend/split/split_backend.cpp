#include "backend/split/split_backend.h"

namespace quern::split {
namespace {

class SplitBackend final : public Backend {
 public:
  SplitBackend(const Division& division, std::unique_ptr<StagedBackend> host, std::unique_ptr<StagedBackend> device)
      : division_(division), sides_{std::move(host), std::move(device)} {}

  std::span<float> run(Batch batch) override {
    const auto outputs = static_cast<int>(std::ranges::count_if(batch, &Row::wants_logits));
    for (const auto& side : sides_) side->start(batch);
    for (const auto& [side, first, end, first_in_whole, is_for_outputs, inputs] : division_.segments) {
      const int rows = is_for_outputs ? outputs : static_cast<int>(batch.size());
      if (rows == 0) break;
      for (const Buffer& buffer : inputs) sides_[side]->write(buffer, sides_[1 - side]->read(buffer, rows));
      sides_[side]->run_ops(first, end, costs.empty() ? costs : costs.subspan(first_in_whole, end - first));
    }
    return sides_[division_.logits_side]->read(division_.programs[kHost].logits, outputs);
  }

  void copy_slot(int from, int to) override {
    for (const auto& side : sides_) side->copy_slot(from, to);
  }

  void copy_page(bool windowed, int from, int to) override {
    for (const auto& side : sides_) side->copy_page(windowed, from, to);
  }

  int64_t bytes_left_in_file() const override { return sides_[kHost]->bytes_left_in_file(); }

 private:
  const Division& division_;
  std::array<std::unique_ptr<StagedBackend>, 2> sides_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Division& division, std::unique_ptr<StagedBackend> host,
                                      std::unique_ptr<StagedBackend> device) {
  return std::make_unique<SplitBackend>(division, std::move(host), std::move(device));
}

}  // namespace quern::split
