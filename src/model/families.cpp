#include "model/families.h"

#include "base/error.h"

namespace quern {

/// Each is defined in the file of its name under families/.
namespace families {
using Builder = Program(const ModelFile& file);
Builder llama, qwen2, qwen3;
}  // namespace families

Program build_program(const ModelFile& file) {
  static constexpr std::pair<std::string_view, families::Builder*> kFamilies[] = {
      {"llama", families::llama},
      {"qwen2", families::qwen2},
      {"qwen3", families::qwen3},
  };
  std::vector<std::string_view> supported;
  for (const auto& [name, build] : kFamilies) {
    if (name == file.family()) return build(file);
    supported.push_back(name);
  }
  fail("the model family ", file.family(), " is not supported (supported: ", join(supported), ")");
}

}  // namespace quern
