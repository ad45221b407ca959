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

}  // namespace quern
