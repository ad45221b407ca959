#pragma once

#include <nlohmann/json_fwd.hpp>

#include "quern/conversation.h"

namespace quern {

/// What a chat template shows, without failing, when it is given it.
struct TemplateAbilities {
  bool first_system = true;
  bool later_system = true;
  bool repeated_roles = true;
  bool tools = true;  ///< in a form that is known
  bool calls = true;
  bool several_calls = true;  ///< in one message
  bool text_with_calls = true;
};

/// The same conversation in messages that such a template takes, with nothing left out.
std::vector<Message> adapt_messages(std::vector<Message> messages, const std::vector<Tool>& tools,
                                    const TemplateAbilities& can);

/// Fails for a name that no call could spell, or for a required call that no tool can take.
void check_tools(const Conversation& conversation);

/// As OpenAI's API does, which is what templates expect.
nlohmann::ordered_json describe_tool(const Tool& tool);

/// An object, even if the call's are none, such as those of a reply that was broken off.
nlohmann::ordered_json arguments_of(const ToolCall& call);

/// Such as [find(name="a", all=True)].
std::string python_calls(const std::vector<ToolCall>& calls);

}  // namespace quern
