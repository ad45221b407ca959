#include "model/model_file.h"

#include <cmath>

#include "base/error.h"

namespace quern {

constexpr int64_t kMaxSize = 1 << 26;

int ModelFile::within(int least, std::string_view key, int64_t value) const {
  if (value < least || value > kMaxSize)
    fail("the model's ", full(key), " is ", value, ", but must be ", least, " to ", kMaxSize);
  return static_cast<int>(value);
}

int ModelFile::count_in(int layer, std::string_view key, std::optional<int> fallback) const {
  if (!is_array(key)) return count(key, fallback);
  const MetadataValue::Integers& values = gguf_.metadata().integers(full(key));
  if (layer >= std::ssize(values)) fail("the model's ", full(key), " has no value for layer ", layer);
  return within(0, key, values[layer]);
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
  if (stored.size() < shape.size()) stored.resize(shape.size(), 1);
  if (stored != shape)
    fail("tensor ", name, " has shape [", join(found->shape), "], but [", join(shape), "] was expected");
  return *found;
}

std::vector<float> ModelFile::optional_floats(std::string_view name, const std::vector<int64_t>& shape) const {
  return has_tensor(name) ? tensor(name, shape).decoded() : std::vector<float>{};
}

}  // namespace quern
