#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/gguf.h"

namespace quern {

/// A GGUF file as a family reads it. Keys are named without the family's prefix, and every value is checked.
class ModelFile {
 public:
  explicit ModelFile(const Gguf& gguf) : gguf_(gguf), family_(gguf.metadata().string("general.architecture")) {}

  const std::string& family() const { return family_; }

  bool has(std::string_view key) const { return gguf_.metadata().contains(full(key)); }
  bool is_array(std::string_view key) const { return has(key) && gguf_.metadata().entries().at(full(key)).is_array; }

  /// A count or a width: at least 1, and small enough for an int to hold sums of them.
  int size(std::string_view key, std::optional<int> fallback = {}) const {
    return within(1, key, gguf_.metadata().integer(full(key), fallback));
  }
  /// Like size(), but it may be 0.
  int count(std::string_view key, std::optional<int> fallback = {}) const {
    return within(0, key, gguf_.metadata().integer(full(key), fallback));
  }
  /// Like count(), for a key that may have an array with a value for each layer.
  int count_in(int layer, std::string_view key, std::optional<int> fallback = {}) const;
  /// Finite and not negative.
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  int64_t integer(std::string_view key, int64_t fallback) const {
    return gguf_.metadata().integer(full(key), fallback);
  }
  std::string string(std::string_view key, std::string_view fallback) const {
    return gguf_.metadata().string(full(key), fallback);
  }

  int vocabulary_size() const;

  bool has_tensor(std::string_view name) const { return gguf_.find(name) != nullptr; }
  const Tensor& tensor(std::string_view name, const std::vector<int64_t>& shape) const;
  /// Empty if the file has no such tensor.
  std::vector<float> optional_floats(std::string_view name, const std::vector<int64_t>& shape) const;

 private:
  int within(int least, std::string_view key, int64_t value) const;
  std::string full(std::string_view key) const { return family_ + "." + std::string(key); }

  const Gguf& gguf_;
  std::string family_;
};

}  // namespace quern
