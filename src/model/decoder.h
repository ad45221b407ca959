#pragma once

#include <map>

#include "model/model_file.h"
#include "ops/program.h"

namespace quern {

struct AttentionBlock {
  int heads;
  int cached_heads;
  int head_size;
  int rotation;
  bool normalizes_heads = false;  ///< queries and keys get an RMS norm for each head, before they are turned
};

/// Builds the Program of a decoder-only model from the blocks that families share. It starts with the embedding, and
/// each block adds its result to the residual stream. A matrix has a bias wherever the file gives it one.
class Decoder {
 public:
  explicit Decoder(const ModelFile& file);

  int layers() const { return layers_; }

  /// The attention that the file's keys describe.
  AttentionBlock read_attention(Rotation::Pairing pairing);

  void add_attention(int layer, const AttentionBlock& block);
  void add_feed_forward(int layer);

  /// Adds the output head, which is the embedding table if the file has no other.
  Program finish();

 private:
  /// Layers share the buffer for a role, since none needs another's values.
  Buffer buffer(const std::string& role, int64_t width);
  Linear linear(const std::string& name, Buffer input, Buffer output) const;
  Matmul::Product product(const std::string& name, Buffer input, Buffer output) const;
  RmsNorm norm(const std::string& name, int size) const;

  const ModelFile& file_;
  Program program_;
  std::map<std::pair<std::string, int64_t>, Buffer> buffers_;
  int layers_;
  Buffer residual_;
};

}  // namespace quern
