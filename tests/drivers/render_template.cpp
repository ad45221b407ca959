// Serves tools/check_templates.py. Reads {"template": SOURCE, "cases": [VARIABLES, ...]} from standard input, and
// writes a list with {"text": ...} or {"error": ...} for each case.

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/chat_template.h"

using Json = nlohmann::ordered_json;

int main() try {
  const Json request = Json::parse(std::cin);
  Json results = Json::array();
  for (const Json& variables : request.at("cases")) {
    try {
      results.push_back({{"text", quern::ChatTemplate(request.at("template").get<std::string>()).render(variables)}});
    } catch (const quern::Error& error) {
      results.push_back({{"error", error.what()}});
    }
  }
  std::cout << results << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "render_template: " << error.what() << '\n';
  return 1;
}
