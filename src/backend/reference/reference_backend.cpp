#include "backend/reference/reference_backend.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "base/arithmetic.h"
#include "quant/encode.h"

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
  const size_t size = norm->weights.size();
  for (float* run = x.data(); run != x.data() + x.size(); run += size) {
    const double root_mean_square = std::sqrt(dot(run, run, size) / size + norm->epsilon);
    for (size_t i = 0; i < size; ++i) run[i] = run[i] / root_mean_square * norm->weights[i];
  }
}

Vector normalized(Vector x, const std::optional<RmsNorm>& norm) {
  normalize(x, norm);
  return x;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double capped(double x, double soft_cap) { return soft_cap == 0 ? x : soft_cap * std::tanh(x / soft_cap); }

double activate(Activation activation, double gate, double value) {
  switch (activation) {
    case Activation::kIdentity: return gate * value;
    case Activation::kSigmoid: return sigmoid(gate) * value;
    case Activation::kSilu: return gate * sigmoid(gate) * value;
    case Activation::kGelu: return gate * sigmoid(kGeluFactor * (gate + kGeluCubic * gate * gate * gate)) * value;
    case Activation::kClampedSilu: break;
  }
  gate = std::min<double>(gate, kClampedLimit);
  return gate * sigmoid(kClampedSlope * gate) * (std::clamp<double>(value, -kClampedLimit, kClampedLimit) + 1);
}

Vector gated(Activation activation, const Vector& gates, Vector values) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = activate(activation, gates[i % gates.size()], values[i]);
  return values;
}

std::vector<double> softmax(std::vector<double> scores) {
  const double highest = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - highest);
  for (double& score : scores) score /= total;
  return scores;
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

Vector as_stored(const Format& format, Vector x, int head_size) {
  Vector head(round_up(head_size, format.block_weights));
  std::vector<uint8_t> bytes(format.bytes(std::ssize(head)));
  const float largest = largest_weight(format);
  for (auto first = x.begin(); first != x.end(); first += head_size) {
    std::transform(first, first + head_size, head.begin(),
                   [&](float value) { return std::clamp(value, -largest, largest); });
    encode(format, head, bytes.data());
    decode(format, bytes.data(), head);
    std::copy_n(head.begin(), head_size, first);
  }
  return x;
}

class ReferenceBackend final : public Backend {
 public:
  ReferenceBackend(const Program& program, CacheFormats formats) : program_(program), formats_(formats) {}

  /// Rows go through the whole program one at a time, since none depends on a later one.
  std::span<float> run(Batch batch) override {
    logits_.clear();
    for (const Row& row : batch) {
      row_ = row;
      if (row.position == 0) slots_.erase(row.slot);
      buffers_.clear();
      for (const Buffer& buffer : program_.buffers) buffers_.emplace_back(buffer.width);
      for (const Op& op : program_.ops) std::visit([this](const auto& each) { apply(each); }, op);
      if (row.wants_logits) logits_.insert(logits_.end(), at(program_.logits).begin(), at(program_.logits).end());
    }
    return logits_;
  }

  void copy_slot(int from, int to) override { slots_[to] = slots_[from]; }

  void copy_page(bool windowed, int from, int to) override {
    for (int layer = 0; layer < std::ssize(program_.cache_layers); ++layer) {
      if ((program_.cache_layers[layer].window > 0) != windowed) continue;
      for (int place = 0; place < kPageTokens; ++place) cache_[{layer, to, place}] = cache_[{layer, from, place}];
    }
  }

 private:
  struct Cached {
    Vector keys;
    Vector values;
  };

  Vector& at(const Buffer& buffer) { return buffers_[buffer.id]; }

  Cached& cached(int layer, int position) {
    const int* pages = program_.cache_layers[layer].window > 0 ? row_.window_pages : row_.pages;
    return cache_[{layer, pages[position / kPageTokens], position % kPageTokens}];
  }

  std::vector<double>& state_of(const void* op, size_t size) {
    return slots_[row_.slot].try_emplace(op, size).first->second;
  }

  void write(const Buffer& output, const Vector& y, bool accumulate, float scale = 1) {
    for (size_t i = 0; i < y.size(); ++i) at(output)[i] = (y[i] + (accumulate ? at(output)[i] : 0)) * scale;
  }

  void apply(const Embed& op) {
    Vector x(op.output.width);
    decode(*op.table->format, op.table->row(row_.token) + op.table->format->bytes(op.first_column), x);
    write(op.output, x, false, op.scale);
  }

  void apply(const Normalize& op) { write(op.output, normalized(at(op.input), op.norm), op.accumulate, op.scale); }

  void apply(const Gate& op) { at(op.values) = gated(op.activation, at(op.gates), at(op.values)); }

  void apply(const Deinterleave& op) {
    for (int i = 0; i < op.input.width; ++i)
      at(i / op.run % 2 == 0 ? op.first : op.second)[i / op.run / 2 * op.run + i % op.run] = at(op.input)[i];
  }

  void apply(const Matmul& op) {
    const Vector x = normalized(at(op.input), op.norm);
    for (const Matmul::Product& product : op.products) {
      Vector y = multiply(product.linear, x);
      for (float& value : y) value = capped(value, product.soft_cap);
      write(product.output, y, product.accumulate);
    }
  }

  void apply(const GatedMatmul& op) {
    const Vector x = normalized(at(op.input), op.norm);
    at(op.output) = gated(op.activation, multiply(op.gate, x), multiply(op.up, x));
  }

  void apply(const Experts& op) {
    const Vector x = normalized(at(op.input), op.norm);
    std::vector<int> order(op.experts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int expert) { return at(op.scores)[expert]; });
    std::vector<double> scores(op.used);
    for (int rank = 0; rank < op.used; ++rank) scores[rank] = at(op.scores)[order[rank]];
    const std::vector<double> weights = softmax(scores);
    Vector sum(op.output.width);
    for (int rank = 0; rank < op.used; ++rank) {
      const Experts::Expert& expert = op.experts[order[rank]];
      const Vector y = multiply(expert.down, gated(op.activation, multiply(expert.gate, x), multiply(expert.up, x)));
      for (size_t i = 0; i < y.size(); ++i) sum[i] += weights[rank] * expert.scale * y[i];
    }
    write(op.output, sum, op.accumulate);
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
    const int size = program_.cache_layers[op.cache_layer].head_size;
    cached(op.cache_layer, row_.position) = {as_stored(*formats_.keys, at(op.keys), size),
                                             as_stored(*formats_.values, at(op.values), size)};
  }

  void apply(const Attention& op) {
    const auto [cached_heads, size, window] = program_.cache_layers[op.cache_layer];
    const int heads = op.queries.width / size;
    const int oldest = window == 0 ? 0 : std::max(0, row_.position + 1 - window);
    for (int head = 0; head < heads; ++head) {
      const int first = head / (heads / cached_heads) * size;
      std::vector<double> scores;
      for (int position = oldest; position <= row_.position; ++position) {
        const double product = dot(&at(op.queries)[head * size], &cached(op.cache_layer, position).keys[first], size);
        scores.push_back(capped(op.scale * product, op.soft_cap));
      }
      if (!op.sinks.empty()) scores.push_back(op.sinks[head]);
      const std::vector<double> weights = softmax(scores);
      std::vector<double> mixed(size);
      for (int position = oldest; position <= row_.position; ++position) {
        const float* values = &cached(op.cache_layer, position).values[first];
        for (int i = 0; i < size; ++i) mixed[i] += weights[position - oldest] * values[i];
      }
      std::ranges::copy(mixed, &at(op.output)[head * size]);
    }
  }

  void apply(const Convolution& op) {
    Vector& x = at(op.channels);
    std::vector<double>& latest = state_of(&op, op.weights.size());
    latest.erase(latest.begin(), latest.begin() + std::ssize(x));
    latest.insert(latest.end(), x.begin(), x.end());
    for (size_t channel = 0; channel < x.size(); ++channel) {
      double sum = op.bias.empty() ? 0 : op.bias[channel];
      for (size_t i = channel; i < latest.size(); i += x.size()) sum += op.weights[i] * latest[i];
      x[channel] = op.applies_silu ? sum * sigmoid(sum) : sum;
    }
  }

  void apply(const DeltaRule& op) {
    const int size = op.key_size;
    const auto unit_head = [&](int index) {
      const float* x = &at(op.input)[index * size];
      std::vector<double> head(x, x + size);
      for (double& value : head) value /= std::sqrt(dot(x, x, size) + DeltaRule::kLengthEpsilon);
      return head;
    };
    std::vector<double>& state = state_of(&op, op.output.width * size);
    for (int head = 0; head < op.value_heads(); ++head) {
      const std::vector<double> q = unit_head(head % op.key_heads);
      const std::vector<double> k = unit_head(op.key_heads + head % op.key_heads);
      const double decay = std::exp(op.decay_rates[head] * std::log1p(std::exp(double{at(op.decays)[head]})));
      for (int column = head * op.value_size(); column < (head + 1) * op.value_size(); ++column) {
        double* s = &state[column * size];
        const double recalled = decay * std::inner_product(k.begin(), k.end(), s, 0.0);
        const double delta = sigmoid(at(op.betas)[head]) * (at(op.input)[2 * op.key_heads * size + column] - recalled);
        for (int i = 0; i < size; ++i) s[i] = decay * s[i] + k[i] * delta;
        at(op.output)[column] = std::inner_product(q.begin(), q.end(), s, 0.0) / std::sqrt(size);
      }
    }
  }

  void apply(const KeepOutputRows& /*op*/) {}

  const Program& program_;
  CacheFormats formats_;
  Row row_{};
  std::vector<Vector> buffers_;
  std::map<std::tuple<int, int, int>, Cached> cache_;                ///< by layer, page and place in the page
  std::map<int, std::map<const void*, std::vector<double>>> slots_;  ///< by slot and op
  Vector logits_;
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const Program& program, CacheFormats formats) {
  return std::make_unique<ReferenceBackend>(program, formats);
}

}  // namespace quern
