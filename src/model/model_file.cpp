#include "model/model_file.h"

#include <cmath>

#include "base/error.h"

namespace quern {

constexpr int64_t kMaxSize = 1 << 26;

int ModelFile::size(std::string_view key, std::optional<int> fallback) const {
  const int64_t value = gguf_.metadata().integer(full(key), fallback);
  if (value < 1 || value > kMaxSize) fail("the model's ", full(key), " is ", value, ", but must be 1 to ", kMaxSize);
  return static_cast<int>(value);
}

double ModelFile::real(std::string_view key, std::optional<double> fallback) const {
  const double value = gguf_.metadata().real(full(key), fallback);
  if (!std::isfinite(value) || value < 0) fail("the model's ", full(key), " is ", value, ", which is impossible");
  return value;
}

int ModelFile::vocabulary_size() const {
  return static_cast<int>(gguf_.metadata().strings("tokenizer.ggml.tokens").size());
}

const Tensor& ModelFile::tensor(std::string_view name, const std::vector<int64_t>& shape) const {
  const Tensor* found = gguf_.find(name);
  if (found == nullptr) fail("the model lacks tensor ", name, ", of shape [", join(shape), "]");
  std::vector<int64_t> stored = found->shape;
  while (stored.size() > shape.size() && stored.back() == 1) stored.pop_back();
  if (stored != shape)
    fail("tensor ", name, " has shape [", join(found->shape), "], but [", join(shape), "] was expected");
  return *found;
}

std::vector<float> ModelFile::optional_vector(std::string_view name, int size) const {
  return has_tensor(name) ? tensor(name, {size}).decoded() : std::vector<float>{};
}

}  // namespace quern
