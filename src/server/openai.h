#pragma once

#include "server/api.h"

namespace quern::server::openai {

Order read_chat_completion(const Field& request, const Served& served);
/// llama-server's: the prompt that such a request gives.
Value apply_template(const Field& request, const Served& served);
Order read_completion(const Field& request, const Served& served);

/// What a request asks of its answer.
struct Shape {
  int choices;
  int choices_per_prompt;
  bool has_scores;
  bool streams;
  bool streams_usage;
};

std::unique_ptr<Answer> chat_answer(const Served& served, const Shape& shape);
/// Each choice's text begins with its entry in `echoes`.
std::unique_ptr<Answer> completion_answer(const Served& served, const Shape& shape, std::vector<std::string> echoes);

Value describe(const ApiError& error);

}  // namespace quern::server::openai
