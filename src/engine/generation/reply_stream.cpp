#include "engine/generation/reply_stream.h"

#include <utility>

#include "engine/model_parts.h"
#include "text/reply/scanning.h"

namespace quern {

ReplyStream::ReplyStream(const Prompt::Parts& prompt, const std::vector<std::string>& stop_strings, Listener& listener,
                         Reply& reply)
    : prompt_(prompt),
      tokenizer_(prompt.model.parts().tokenizer),
      stop_strings_(stop_strings),
      listener_(listener),
      reply_(reply),
      reader_(prompt.plan, [this](Part part, std::string_view piece) { take(part, piece); }) {
  // Enough for nearly every reply, so that a token allocates nothing. Untouched memory takes up no room.
  for (std::string* text : {&reply.text, &reply.reasoning}) text->reserve(256 << 10);
  text_.reserve(4 << 10);
}

bool ReplyStream::push(Token token) {
  std::string_view piece = tokenizer_.piece(token);
  if (std::exchange(is_first_, false) && prompt_.opens_text && tokenizer_.adds_space_prefix() && piece.starts_with(' '))
    piece.remove_prefix(1);
  if (!tokenizer_.is_control(token)) {
    reader_.push(characters_.push(piece));
  } else if (std::ranges::contains(prompt_.plan.control_tokens, piece)) {
    reader_.push(std::string(characters_.finish()).append(1, kControlMark).append(piece));
  } else if (!scores_.empty()) {
    scores_.pop_back();
  }
  give_text(characters_.held_bytes() + reader_.held_bytes(), false);
  return reply_.stop_string.empty();
}

bool ReplyStream::finish() {
  reader_.push(characters_.finish());
  reader_.finish();
  give_text(0, true);
  return reply_.stop_string.empty();
}

void ReplyStream::take(Part part, std::string_view piece) {
  if (part == Part::kText) {
    text_ += piece;
    return;
  }
  if (!text_.empty()) give_text(piece.size(), true);
  if (!reply_.stop_string.empty()) return;
  if (part == Part::kCall) reply_.calls.push_back({std::string(piece)});
  if (part != Part::kCall) (part == Part::kReasoning ? reply_.reasoning : reply_.calls.back().arguments) += piece;
  listener_.add(part, piece, {});
}

/// A token's scores go out with the text that completes it. Those of other parts' tokens are dropped.
void ReplyStream::give_text(size_t bytes_held_earlier, bool has_ended) {
  if (!reply_.stop_string.empty()) return;
  std::string_view rest = text_;
  auto [text, stop] = take_until(rest, stop_strings_);
  if (stop != Scanned::kNone) reply_.stop_string = stop_strings_[stop];
  if (stop == Scanned::kNone && has_ended) text = text_;

  size_t whole = scores_.size();
  for (auto held = static_cast<int64_t>(bytes_held_earlier + text_.size() - text.size()); held > 0 && whole > 0;)
    held -= std::ssize(tokenizer_.piece(scores_[--whole].chosen.token));
  reply_.text += text;
  if (!text.empty()) listener_.add(Part::kText, text, std::span(scores_).first(whole));
  scores_.erase(scores_.begin(), scores_.begin() + static_cast<int64_t>(whole));
  text_.erase(0, text.size());
}

}  // namespace quern
