#pragma once

#include "files/gguf.h"
#include "ops/program.h"
#include "quern/model.h"
#include "text/tokenizer.h"

namespace quern {

struct Model::Parts {
  explicit Parts(const std::filesystem::path& path);

  Gguf file;
  Program program;
  Tokenizer tokenizer;
  ModelInfo info;
};

/// Fails for one that is not in the model's vocabulary.
void expect_known_tokens(const Model& model, std::span<const Token> tokens);

}  // namespace quern
