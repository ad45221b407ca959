#include "text/harmony.h"

#include <utility>

namespace quern {

HarmonyReader::HarmonyReader() {
  // So that a token of any ordinary reply allocates nothing.
  header_.reserve(1 << 10);
  answer_.reserve(256 << 10);
}

std::string_view HarmonyReader::push(std::string_view piece, bool is_control) {
  if (place_ == Place::kHeader) {
    header_ += piece;
    if (piece != "<|message|>") return "";
    place_ = header_.find("<|channel|>final") != std::string::npos ? Place::kAnswer : Place::kReasoning;
    header_.clear();
    return place_ == Place::kReasoning ? "<think>\n" : "";
  }
  if (piece == "<|end|>") return std::exchange(place_, Place::kHeader) == Place::kReasoning ? "\n</think>\n\n" : "";
  if (is_control) return "";
  if (place_ == Place::kAnswer) answer_ += piece;
  return piece;
}

}  // namespace quern
