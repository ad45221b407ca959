#pragma once

#include <filesystem>
#include <string>

#include "quern/progress.h"

namespace quern {

struct HubModel {
  std::string name;   ///< USER/REPO or USER/REPO:QUANT
  std::string file;   ///< a GGUF file in the repository, in place of QUANT
  std::string token;  ///< if empty, HF_TOKEN or the token that the Hugging Face tools saved
  bool offline = false;
};

/// The path of a hub model's GGUF file in the Hugging Face cache. Downloads what is missing, resuming where an earlier
/// download stopped, and converts a repository that has only safetensors.
std::filesystem::path fetch(const HubModel& model, const Progress& progress = {});

}  // namespace quern
