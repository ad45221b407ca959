#pragma once

#include <optional>

#include "text/reply/arguments.h"

namespace quern {

/// Sorts a reply into its parts as it arrives, and gives out nothing that may yet turn out to be markup. The white
/// space beside markup is dropped with it.
class ReplyReader {
 public:
  using Sink = std::function<void(Part part, std::string_view text)>;

  /// `plan` must outlive it.
  ReplyReader(const ReplyPlan& plan, Sink sink);

  /// Takes whole characters, or one of the plan's control tokens with kControlMark before it.
  void push(std::string_view text);
  void finish();

  size_t held_bytes() const { return pending_.size() + spaces_.size(); }

 private:
  enum class Place { kStart, kHeader, kReasoning, kText, kJson, kArguments, kAfterCall };

  // Each returns whether the place has changed.
  bool read(std::string_view& rest);
  bool read_start(std::string_view& rest);
  bool read_header(std::string_view& rest);
  bool read_until_head(std::string_view& rest);
  bool read_arguments(std::string_view& rest);
  void begin_call(const ReplyPlan::Callable& tool);
  void enter(Place place);
  void give(Part part, std::string_view text);

  const ReplyPlan& plan_;
  Sink sink_;
  Place place_;
  std::string pending_;
  std::string spaces_;  ///< that are given out only if more than markup follows
  std::string given_;
  bool drops_spaces_;
  std::optional<ArgumentReader> arguments_;
};

}  // namespace quern
