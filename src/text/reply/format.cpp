#include "text/reply/format.h"

#include <algorithm>

#include "base/error.h"
#include "text/grammar/constraint.h"

namespace quern {
namespace {

using enum ReplyFormat::Family;

/// Any of these may be a control token, a token of another kind or ordinary text, depending on the file.
constexpr std::string_view kMarkup[] = {
    "<think>",      "</think>",     "<tool_call>", "</tool_call>",        "<|python_tag|>",   "<|channel|>",
    "<|message|>",  "<|start|>",    "<|end|>",     "<|constrain|>",       "<|channel>",       "<channel|>",
    "<|tool_call>", "<tool_call|>", "<|\"|>",      "<|tool_call_start|>", "<|tool_call_end|>"};

ReplyFormat::Family family_of(std::string_view source) {
  if (source.contains("<|channel|>")) return kHarmony;
  if (source.contains("<|tool_call>")) return kGemma4;
  if (source.contains("<tool_call>") && source.contains("<function=")) return kQwenXml;
  if (source.contains("<tool_call>") && source.contains("arguments") && !source.contains("<arg_key>")) return kQwenJson;
  if (source.contains("List of tools: ") || source.contains("<|tool_call_start|>")) return kLfm2;
  if (source.contains("<|start_header_id|>ipython") && source.contains("\"parameters\"")) return kLlama3;
  return kNone;
}

CallSyntax qwen_json() {
  const std::vector<std::string> after{R"(", "arguments": {)"};
  return {{{{"<tool_call>\n{\"name\": \""}, after}},
          {{{"\n<tool_call>\n{\"name\": \""}, after}},
          "}}\n</tool_call>",
          {"", "\n"},
          {"<tool_call>"}};
}

/// Qwen3-Coder often leaves out the first <tool_call>.
CallSyntax qwen_xml() {
  CallSyntax syntax{{{{"<tool_call>\n<function=", "<function="}, {">\n"}}},
                    {{{"\n<tool_call>\n<function="}, {">\n"}}},
                    "</function>\n</tool_call>",
                    {"", "\n"},
                    {"<tool_call>", "<function="}};
  syntax.notation.arguments = {{}, "<parameter=", ">\n", "\n</parameter>\n"};
  return syntax;
}

/// Nothing but the JSON itself tells a call from text.
CallSyntax llama3() {
  CallSyntax syntax{.first_heads = {{{}, {R"(", "parameters": {)", R"(","parameters":{)"}}},
                    .tail = "}}",
                    .triggers = {"<|python_tag|>"}};
  syntax.later_heads = syntax.first_heads;
  for (const std::string start : {R"({"name": ")", R"({"name":")", R"({"type": "function", "name": ")"}) {
    for (const char* before : {"", "<|python_tag|>"}) syntax.first_heads[0].before.push_back(before + start);
    for (const char* before : {"; ", "\n"}) syntax.later_heads[0].before.push_back(before + start);
  }
  return syntax;
}

/// The recipient may stand before the channel or after it. The token that follows a call ends the reply.
CallSyntax harmony() {
  CallSyntax syntax{.first_heads = {{{" to=functions."}, {}}, {}}, .tail = "}"};
  for (const std::string channel : {"<|channel|>commentary", "<|channel|>analysis"}) {
    syntax.first_heads[1].before.push_back(channel + " to=functions.");
    for (const std::string type : {" <|constrain|>json", "<|constrain|>json", " json", " code", ""}) {
      syntax.first_heads[0].after.push_back(concat(channel, type, "<|message|>{"));
      syntax.first_heads[1].after.push_back(type + "<|message|>{");
    }
  }
  return syntax;
}

CallSyntax gemma4() {
  const CallSyntax::Head head{{"<|tool_call>call:"}, {"{"}};
  return {{head}, {head}, "}<tool_call|>", {""}, {"<|tool_call>"}, {.strings = {{"<|\"|>", "<|\"|>"}}}};
}

/// A Python list of calls, which LFM2.5 may write without the tokens around it.
CallSyntax lfm2() {
  const std::vector<Quoting> quotes{{"\"", "\"", true}, {"'", "'", true}};
  return {{{{"<|tool_call_start|>[", "["}, {"("}}},
          {{{", ", ","}, {"("}}},
          ")",
          {"]<|tool_call_end|>", "]"},
          {"<|tool_call_start|>"},
          {.strings = quotes, .members = {quotes}, .arguments = {.after_key = "="}, .has_python_constants = true}};
}

CallSyntax calls_of(ReplyFormat::Family family) {
  switch (family) {
    case kQwenXml: return qwen_xml();
    case kLlama3: return llama3();
    case kHarmony: return harmony();
    case kGemma4: return gemma4();
    case kLfm2: return lfm2();
    case kQwenJson:
    case kNone: break;
  }
  return qwen_json();
}

}  // namespace

ReplyFormat::ReplyFormat(std::string_view chat_template, const std::function<bool(std::string_view)>& is_control_token)
    : family(family_of(chat_template)), calls(calls_of(family)) {
  for (const std::string_view text : kMarkup) {
    if (is_control_token(text)) control_tokens.emplace_back(text);
  }
  if (family == kHarmony) {
    reasoning_start = "<|channel|>analysis<|message|>";
    reasoning_end = "<|end|><|start|>assistant";
  } else if (family == kGemma4) {
    reasoning_start = "<|channel>thought";
    reasoning_end = "<channel|>";
  } else if (chat_template.contains("think>")) {
    reasoning_start = "<think>";
    reasoning_end = "</think>";
  }
}

std::string ReplyFormat::spelled(std::string_view text) const {
  std::string marked;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (std::ranges::any_of(control_tokens, [&](const std::string& token) { return text.starts_with(token); }))
      marked += kControlMark;
    marked += text.front();
  }
  return marked;
}

}  // namespace quern
