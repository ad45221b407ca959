#pragma once

// What the APIs have in common.

#include <nlohmann/json.hpp>

#include "files/json.h"
#include "quern/scheduler.h"

namespace quern::server {

using Value = nlohmann::ordered_json;
using Field = OrderedJson;

class ApiError : public Error {
 public:
  ApiError(int http_status, const std::string& message, std::string name = "")
      : Error(message), status(http_status), code(std::move(name)) {}

  /// `status` is for an error that says nothing of its own.
  static ApiError of(const std::exception_ptr& error, int status);

  int status;
  std::string code;
};

/// The model that is served, and the settings for requests that give none.
struct Served {
  Model model;
  std::string name;
  std::string path;
  std::optional<Prompter> prompter;  ///< none if there is no chat template
  GenerationOptions generation;
  std::optional<bool> reasoning;
  Value template_variables = Value::object();
  int context = 0;
  int sequences = 0;
  int64_t created = 0;

  Prompt prompt(const Conversation& conversation) const;
};

/// Words the replies to one request, each of which is a choice, as an API does. Streams get events as they go.
class Answer {
 public:
  virtual ~Answer() = default;

  // Each adds server-sent events to `events`.
  virtual void begin(int choice, const Reply& so_far, std::string& events) = 0;
  virtual void add(int choice, Part part, std::string_view piece, std::span<const TokenScores> scores,
                   std::string& events) = 0;
  virtual void end(int choice, const Reply& reply, std::string& events) = 0;
  virtual void close(std::span<const Reply> replies, std::string& events) = 0;
  virtual void fail(const ApiError& error, std::string& events) = 0;

  /// For a request that does not stream.
  virtual Value whole(std::span<const Reply> replies) = 0;
  virtual Value describe(const ApiError& error) = 0;
};

/// A request that has been read.
struct Order {
  std::vector<Prompt> prompts;  ///< one for each choice
  GenerationOptions options;
  bool streams = false;
  std::unique_ptr<Answer> answer;
};

/// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Value& value);

std::string event(const Value& data, std::string_view name = "");

/// `prefix` and random letters.
std::string new_id(std::string_view prefix);

/// The fields that are named alike in all APIs, and llama-server's.
GenerationOptions read_generation(const Field& request, const Served& served);

/// With the server's defaults, and the request's `chat_template_kwargs`.
Conversation new_conversation(const Field& request, const Served& served, const Field& effort);

/// A string, or an array of them.
std::vector<std::string> read_strings(const Field& field);

std::vector<Token> read_tokens(const Field& field, const Model& model);

}  // namespace quern::server
