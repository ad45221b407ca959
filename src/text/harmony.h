#pragma once

#include <string>
#include <string_view>

namespace quern {

/// Reads a reply in gpt-oss's harmony format, which is several messages, each with a header that names its channel:
///
///   <|channel|>analysis<|message|>...<|end|><|start|>assistant<|channel|>final<|message|>...
///
/// It shows all but the final one between <think> tags, as other reasoning models write.
class HarmonyReader {
 public:
  HarmonyReader();

  static bool is_used_by(std::string_view chat_template) {
    return chat_template.find("<|channel|>") != std::string_view::npos;
  }

  /// What to show for the next token, which lasts as long as `piece` does.
  std::string_view push(std::string_view piece, bool is_control);

  /// The final message so far.
  const std::string& answer() const { return answer_; }

 private:
  enum class Place { kHeader, kReasoning, kAnswer };

  Place place_ = Place::kHeader;
  std::string header_;
  std::string answer_;
};

}  // namespace quern
