#pragma once

#include <map>
#include <set>

#include "files/safetensors.h"

namespace quern::conversion {

using Shape = std::vector<int64_t>;  ///< in GGUF's order

/// The stored tensors of a text model, under the names that they have outside any multimodal wrapper.
class Checkpoint {
 public:
  /// `weights` must outlive the checkpoint.
  explicit Checkpoint(const Safetensors& weights);

  const Tensor* find(const std::string& name) const;

  /// Fails unless the tensor holds floats and has this shape, apart from dimensions of 1.
  const Tensor& take(const std::string& name, const Shape& shape) { return take(name, shape, false); }
  const Tensor& take_bytes(const std::string& name, const Shape& shape) { return take(name, shape, true); }

  /// The tensor may be there, and is not needed.
  void ignore(const std::string& name) { used_.insert(name); }

  /// Fails for a tensor that was neither taken nor ignored.
  void expect_all_used() const;

 private:
  const Tensor& take(const std::string& name, const Shape& shape, bool as_bytes);

  std::map<std::string, const Tensor*> tensors_;
  std::set<std::string> used_;
};

}  // namespace quern::conversion
