#include "backend/reference/reference_backend.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/half.h"

namespace quern {
namespace {

using Vector = std::vector<float>;

double dot(const float* a, const float* b, int64_t size) {
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

void normalize(std::span<float> x, const std::optional<RmsNorm>& norm) {
  if (!norm) return;
  const double root_mean_square = std::sqrt(dot(x.data(), x.data(), x.size()) / x.size() + norm->epsilon);
  for (size_t i = 0; i < x.size(); ++i) x[i] = x[i] / root_mean_square * norm->weights[i];
}

Vector multiply(const Linear& linear, const Vector& x) {
  Vector weights(x.size());
  Vector y(linear.weights->rows());
  for (size_t i = 0; i < y.size(); ++i) {
    decode(*linear.weights->format, linear.weights->row(i), weights);
    y[i] = dot(weights.data(), x.data(), x.size()) + (linear.bias.empty() ? 0 : linear.bias[i]);
  }
  return y;
}

void rotate(std::span<float> head, const Rotation& rotation, int position) {
  const size_t pairs = rotation.frequencies.size();
  const bool adjacent = rotation.pairing == Rotation::Pairing::kAdjacent;
  for (size_t i = 0; i < pairs; ++i) {
    float& x = head[adjacent ? 2 * i : i];
    float& y = head[adjacent ? 2 * i + 1 : i + pairs];
    const double cos = rotation.magnitude * std::cos(position * rotation.frequencies[i]);
    const double sin = rotation.magnitude * std::sin(position * rotation.frequencies[i]);
    std::tie(x, y) = std::pair(x * cos - y * sin, x * sin + y * cos);
  }
}

Vector rounded_to_half(Vector x) {
  for (float& value : x) value = half_to_float(float_to_half(std::clamp(value, -kLargestHalf, kLargestHalf)));
  return x;
}

class ReferenceBackend final : public Backend {
 public:
  explicit ReferenceBackend(const Program& program) : program_(program) {}

  /// Rows go through the whole program one at a time, since none depends on a later one.
  std::span<float> run(Batch batch) override {
    logits_.clear();
    for (const Row& row : batch) {
      row_ = row;
      buffers_.clear();
      for (const Buffer& buffer : program_.buffers) buffers_.emplace_back(buffer.width);
      for (const Op& op : program_.ops) std::visit([this](const auto& each) { apply(each); }, op);
      if (row.wants_logits) logits_.insert(logits_.end(), at(program_.logits).begin(), at(program_.logits).end());
    }
    return logits_;
  }

 private:
  struct Cached {
    Vector keys;
    Vector values;
  };

  Vector& at(const Buffer& buffer) { return buffers_[buffer.id]; }

  Cached& cached(int layer, int position) {
    return cache_[{layer, row_.pages[position / kPageTokens], position % kPageTokens}];
  }

  void apply(const Embed& op) { decode(*op.table->format, op.table->row(row_.token), at(op.output)); }

  void apply(const Matmul& op) {
    Vector x = at(op.input);
    normalize(x, op.norm);
    for (const Matmul::Product& product : op.products) {
      const Vector y = multiply(product.linear, x);
      Vector& output = at(product.output);
      for (size_t i = 0; i < y.size(); ++i) output[i] = y[i] + (product.accumulate ? output[i] : 0);
    }
  }

  void apply(const GatedMatmul& op) {
    Vector x = at(op.input);
    normalize(x, op.norm);
    const Vector gate = multiply(op.gate, x);
    const Vector up = multiply(op.up, x);
    for (size_t i = 0; i < up.size(); ++i) at(op.output)[i] = gate[i] / (1 + std::exp(-double{gate[i]})) * up[i];
  }

  void apply(const Rope& op) {
    for (const Rope::Target& target : op.targets) {
      for (int first = 0; first < target.heads.width; first += op.head_size) {
        const std::span head = std::span(at(target.heads)).subspan(first, op.head_size);
        normalize(head, target.norm);
        rotate(head, program_.rotations[op.rotation], row_.position);
      }
    }
  }

  void apply(const CacheStore& op) {
    cached(op.cache_layer, row_.position) = {rounded_to_half(at(op.keys)), rounded_to_half(at(op.values))};
  }

  void apply(const Attention& op) {
    const auto [cached_heads, size] = program_.cache_layers[op.cache_layer];
    const int heads = op.queries.width / size;
    for (int head = 0; head < heads; ++head) {
      const int first = head / (heads / cached_heads) * size;
      std::vector<double> scores;
      for (int position = 0; position <= row_.position; ++position) {
        scores.push_back(op.scale *
                         dot(&at(op.queries)[head * size], &cached(op.cache_layer, position).keys[first], size));
      }
      const double highest = *std::max_element(scores.begin(), scores.end());
      std::vector<double> mixed(size);
      double total = 0;
      for (int position = 0; position <= row_.position; ++position) {
        const double weight = std::exp(scores[position] - highest);
        const Vector& values = cached(op.cache_layer, position).values;
        for (int i = 0; i < size; ++i) mixed[i] += weight * values[first + i];
        total += weight;
      }
      for (int i = 0; i < size; ++i) at(op.output)[head * size + i] = mixed[i] / total;
    }
  }

  void apply(const KeepOutputRows& /*op*/) {}

  const Program& program_;
  Row row_{};
  std::vector<Vector> buffers_;
  std::map<std::tuple<int, int, int>, Cached> cache_;  ///< by layer, page and place in the page
  Vector logits_;
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const Program& program) {
  return std::make_unique<ReferenceBackend>(program);
}

}  // namespace quern
