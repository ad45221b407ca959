#include "server/anthropic.h"

namespace quern::server::anthropic {
namespace {

using enum Message::Role;

void append(std::string& text, const std::string& more) { text.append(text.empty() ? "" : "\n").append(more); }

std::string text_of_block(const Field& block) {
  const std::string type = block["type"].string();
  if (type == "text") return block["text"].string();
  if (type == "document" && block["source"]["type"].string() == "text") {
    std::string text = block["title"].string("");
    if (block["context"]) append(text, block["context"].string());
    append(text, block["source"]["data"].string());
    return text;
  }
  block.reject("is of the type " + type + ", but only text is supported");
}

std::string read_text(const Field& content) {
  if (!content.is_array()) return content.string("");
  std::string text;
  for (const Field& block : content.items()) append(text, text_of_block(block));
  return text;
}

/// Claude Code puts a header for Anthropic's billing first. It changes with every request, which would defeat the
/// cache.
std::string read_system(const Field& system) {
  if (!system.is_array()) return system.string("");
  std::string text;
  for (const Field& block : system.items()) {
    const std::string own = text_of_block(block);
    if (!own.starts_with("x-anthropic-billing-header:") || own.contains('\n')) append(text, own);
  }
  return text;
}

/// The results of tools become messages of their own, before the rest.
void read_message(const Field& field, std::vector<Message>& messages) {
  const std::string role = field["role"].string();
  if (role != "user" && role != "assistant" && role != "system") field["role"].reject("is neither user nor assistant");
  const Field content = field["content"];
  Message message{role == "user"     ? kUser
                  : role == "system" ? kSystem
                                     : kAssistant,
                  content.is_array() ? "" : content.string()};
  bool has_results = false;
  for (const Field& block : content.is_array() ? content.items() : std::vector<Field>()) {
    const std::string type = block["type"].string();
    if (type == "tool_result" && message.role == kUser) {
      const std::string text = (block["is_error"].boolean(false) ? "Error: " : "") + read_text(block["content"]);
      messages.push_back({.role = kTool, .text = text, .call_id = block["tool_use_id"].string()});
      has_results = true;
    } else if (type == "tool_use" && message.role == kAssistant) {
      message.calls.push_back(
          {block["name"].string(), block["input"] ? dump(block["input"].value()) : "", block["id"].string()});
    } else if (type == "thinking") {
      append(message.reasoning, block["thinking"].string());
    } else if (type != "redacted_thinking") {
      append(message.text, text_of_block(block));
    }
  }
  if (!has_results || !message.text.empty()) messages.push_back(std::move(message));
}

void read_tools(const Field& request, Conversation& conversation) {
  const Field choice = request["tool_choice"];
  const std::string mode = choice["type"].string("auto");
  if (mode != "auto" && mode != "any" && mode != "tool" && mode != "none")
    choice["type"].reject("is none of auto, any, tool and none");
  conversation.must_call = mode == "any" || mode == "tool";
  conversation.may_call_several = !choice["disable_parallel_tool_use"].boolean(false);
  for (const Field& tool : request["tools"].items()) {
    if (tool["type"].string("custom") != "custom") tool["type"].reject("is not custom, the only kind supported");
    if (!tool["input_schema"].is_object()) tool["input_schema"].reject("is not an object");
    const std::string name = tool["name"].string();
    conversation.tools.push_back({name, tool["description"].string(""), dump(tool["input_schema"].value()),
                                  tool["strict"].boolean(false),
                                  mode == "tool" ? name == choice["name"].string() : mode != "none"});
  }
}

Prompt read_prompt(const Field& request, const Served& served) {
  Conversation conversation = new_conversation(request, served, request["output_config"]["effort"]);
  if (const Field type = request["thinking"]["type"]) {
    conversation.reasoning = type.string() != "disabled";
  } else if (!request["chat_template_kwargs"]["enable_thinking"]) {
    conversation.reasoning = served.reasoning.value_or(false);
  }
  if (std::string system = read_system(request["system"]); !system.empty())
    conversation.messages.push_back({kSystem, std::move(system)});
  const std::vector<Field> messages = request["messages"].items();
  if (messages.empty()) request["messages"].reject("has no messages");
  for (const Field& message : messages) read_message(message, conversation.messages);
  conversation.continues_last = conversation.messages.back().role == kAssistant;
  read_tools(request, conversation);
  if (const Field format = request["output_config"]["format"].or_else(request["output_format"])) {
    if (!format["schema"]) format["schema"].reject("is missing");
    conversation.schema = dump(format["schema"].value());
  }
  return served.prompt(conversation);
}

}  // namespace

Order read_message_request(const Field& request, const Served& served) {
  request["max_tokens"].integer(0, INT64_MAX);  // It is required.
  Order order{.options = read_generation(request, served), .streams = request["stream"].boolean(false)};
  order.prompts.push_back(read_prompt(request, served));
  order.answer = message_answer(served, order.streams);
  return order;
}

Value count_tokens(const Field& request, const Served& served) {
  return {{"input_tokens", read_prompt(request, served).tokens().size()}};
}

}  // namespace quern::server::anthropic
