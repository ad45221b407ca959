#include "engine/convert/families.h"

#include "base/error.h"

namespace quern::conversion {
namespace {

struct Family {
  std::string_view name;  ///< how its model classes in transformers begin
  Blueprint (*read)(const Json&);
};

constexpr Family kFamilies[] = {
    {"Llama", llama},    {"Mistral", mistral},    {"Mixtral", mixtral}, {"Qwen2", qwen2},
    {"Qwen3", qwen3},    {"Qwen3Moe", qwen3_moe}, {"Qwen3_5", qwen35},  {"Qwen3_5Moe", qwen35_moe},
    {"Gemma2", gemma2},  {"Gemma3", gemma3},      {"Gemma4", gemma4},   {"Gemma4Unified", gemma4_unified},
    {"GptOss", gpt_oss}, {"Lfm2", lfm2},
};

}  // namespace

Blueprint read_blueprint(const Json& config) {
  const std::vector<Json> classes = config["architectures"].items();
  if (classes.empty()) config["architectures"].reject("is missing");
  const std::string name = classes.front().string();
  std::vector<std::string_view> supported;
  for (const Family& family : kFamilies) {
    if (name == concat(family.name, "ForCausalLM") || name == concat(family.name, "ForConditionalGeneration"))
      return family.read(config);
    supported.push_back(family.name);
  }
  fail("the architecture ", name, " cannot be converted (supported: ", join(supported), ")");
}

}  // namespace quern::conversion
