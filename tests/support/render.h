#pragma once

#include <nlohmann/json.hpp>

#include "text/chat_template.h"

namespace quern {

/// Renders `source` with a few variables of each type.
inline std::string render(std::string_view source) {
  static const auto kVariables = nlohmann::ordered_json::parse(R"({
    "name": "Ada",
    "numbers": [3, 1, 2],
    "user": {"role": "user", "items": 7, "age": 36},
    "people": [{"name": "bo", "age": 30}, {"name": "Al", "age": 41}, {"name": "cy"}],
    "nothing": null,
    "huge": 18446744073709551615
  })");
  return ChatTemplate(source).render(kVariables);
}

}  // namespace quern
