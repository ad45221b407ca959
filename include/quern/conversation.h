#pragma once

#include <optional>
#include <string>
#include <vector>

namespace quern {

struct ToolCall {
  std::string name;
  std::string arguments;  ///< a JSON object
  std::string id;         ///< whatever pairs it with its result
};

struct Message {
  enum class Role { kSystem, kUser, kAssistant, kTool };

  Role role;
  std::string text;
  std::string reasoning;        ///< an assistant's
  std::vector<ToolCall> calls;  ///< likewise
  std::string call_id;          ///< of the call that a tool's message answers
};

struct Tool {
  std::string name;
  std::string description;
  std::string parameters = R"({"type": "object", "properties": {}})";  ///< a JSON schema
  /// Calls always keep to what can be enforced of the schema. A strict tool is refused if that is not all of it.
  bool is_strict = false;
  bool may_be_called = true;  ///< if not, the model is still told of it, which keeps the prompt's beginning the same
};

/// All that a reply is asked for with. None of its text ever becomes a control token.
struct Conversation {
  std::vector<Message> messages;
  std::vector<Tool> tools;
  bool must_call = false;
  bool may_call_several = true;
  std::optional<std::string> schema;      ///< a JSON schema, which the reply's text then satisfies
  bool continues_last = false;            ///< the last message is the assistant's, and the reply goes on from its end
  std::optional<bool> reasoning;          ///< the template's `enable_thinking`
  std::string template_variables = "{}";  ///< a JSON object of further ones
};

/// What a piece of a reply belongs to.
enum class Part {
  kReasoning,
  kText,
  kCall,       ///< the piece is the whole name of a tool, whose call begins
  kArguments,  ///< of the latest call, as JSON whatever the model's own notation
};

}  // namespace quern
