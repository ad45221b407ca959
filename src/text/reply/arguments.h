#pragma once

#include "text/reply/plan.h"

namespace quern {

/// Turns a call's arguments into JSON as they arrive. It trusts them to keep to the plan's grammar.
class ArgumentReader {
 public:
  /// For what follows a call's head.
  ArgumentReader(const ReplyPlan& plan, const ReplyPlan::Callable& tool) : plan_(plan), tool_(tool) {}

  /// Takes what it can off `text`, and adds to `json` all but the opening brace. Returns whether that was the end.
  bool read(std::string_view& text, std::string& json);

 private:
  // Each returns whether it has got further.
  bool read_string(std::string_view& text, std::string& json);
  bool read_escape(std::string_view& text, std::string& json) const;
  bool read_outside_strings(std::string_view& text, std::string& json);
  bool read_bare_key(std::string_view& text, std::string& json);
  bool read_word(std::string_view& text, std::string& json);
  bool read_tag(std::string_view& text, std::string& json);
  bool read_tags_value(std::string_view& text, std::string& json);

  const ReplyPlan& plan_;
  const ReplyPlan::Callable& tool_;
  std::string open_brackets_ = "{";
  bool is_before_key_ = true;
  const Quoting* quoting_ = nullptr;  ///< of the string that is being read
  // For tagged arguments:
  Quoting tagged_string_{"", plan_.notation.arguments.after_value};
  bool has_members_ = false;
  unsigned value_types_ = 0;
  std::string value_;
};

}  // namespace quern
