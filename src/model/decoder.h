#pragma once

#include <map>

#include "model/model_file.h"
#include "ops/program.h"

namespace quern {

/// Builds the Program of a decoder-only model. It starts with the embedding, and each block of a layer adds its result
/// to the residual stream. A matrix has a bias wherever the file gives it one.
class Decoder {
 public:
  explicit Decoder(const ModelFile& source, float embedding_scale = 1);

  /// Layers share the buffer for a role, since none needs another's values.
  Buffer buffer(const std::string& role, int64_t width);

  Linear linear(const std::string& name, Buffer input, int64_t outputs) const;
  RmsNorm norm(const std::string& name, int size) const;
  RmsNorm norm(std::vector<float> weights) const;

  /// Consecutive outputs of a matrix, or of a stack of them.
  Linear part(const Linear& whole, int64_t first, int64_t outputs);

  void add(Op op) { program.ops.push_back(std::move(op)); }

  /// Adds the output head, which is the embedding table if the file has no other.
  Program finish(const std::string& norm_name = "output_norm", float soft_cap = 0);

  const ModelFile& file;
  Program program;

 private:
  std::map<std::pair<std::string, int64_t>, Buffer> buffers_;

 public:
  const int layers;
  const Buffer residual;
};

/// The names of the norms before and after a block. There may be none after.
struct BlockNorms {
  const char* before;
  const char* after = nullptr;
};

/// Binds the tensors of one layer, by their names without its prefix.
struct Layer {
  std::string name(std::string_view tensor) const;

  RmsNorm norm(std::string_view tensor, int size) const { return model.norm(name(tensor), size); }
  RmsNorm input_norm(const BlockNorms& norms) const { return norm(norms.before, model.residual.width); }

  /// A product with the residual stream.
  Matmul::Product project(std::string_view tensor, Buffer output) const {
    return {model.linear(name(tensor), model.residual, output.width), output};
  }

  /// Ends a block: multiplies `input`, and adds the result to the residual stream.
  void add_result(std::string_view tensor, Buffer input, const BlockNorms& norms) const;

  /// Ends this layer, and becomes the following one.
  void advance() {
    model.program.layer_ends.push_back(static_cast<int>(model.program.ops.size()));
    ++index;
  }

  Decoder& model;
  int index;
};

}  // namespace quern
