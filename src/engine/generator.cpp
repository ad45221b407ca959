#include "engine/generator.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/model_parts.h"
#include "text/utf8.h"

namespace quern {
namespace {

/// Enough for nearly every reply, so that a token allocates nothing. Untouched memory takes up no room.
constexpr size_t kReservedTextBytes = 256 << 10;

}  // namespace

Generator::Generator(Session& session, const GenerationOptions& options)
    : session_(session),
      sampler_(options.sampling, session.options().context, session.processor()),
      max_tokens_(options.max_tokens) {
  const Tokenizer& tokenizer = session.model().parts().tokenizer;
  for (Token token = 0; options.ignore_eos && token < tokenizer.size(); ++token) {
    if (tokenizer.ends_generation(token)) banned_.push_back(token);
  }
}

Reply Generator::run(const Prompt& prompt, const TextSink& sink) {
  const int context = session_.options().context;
  if (prompt.tokens.empty()) fail("the prompt is empty");
  if (std::ssize(prompt.tokens) > context)
    fail("the prompt has ", prompt.tokens.size(), " tokens, but the context holds only ", context);

  const TextSink any_sink = sink ? sink : [](std::string_view /*text*/) { return true; };
  Reply reply;
  Stopwatch stopwatch;
  const std::span<float> logits = read_prompt(prompt, reply, any_sink);
  reply.prompt_seconds = stopwatch.lap();
  if (!logits.empty()) reply.ending = write(logits, prompt, reply, any_sink);
  reply.generation_seconds = stopwatch.lap();
  reply.text.shrink_to_fit();
  return reply;
}

std::span<float> Generator::read_prompt(const Prompt& prompt, Reply& reply, const TextSink& sink) {
  // The last token is always read, for its logits.
  const std::span<const Token> tokens = prompt.tokens;
  session_.rewind(std::ranges::mismatch(tokens.first(tokens.size() - 1), session_.tokens()).in1 - tokens.begin());
  reply.cached_tokens = static_cast<int>(session_.tokens().size());
  reply.prompt_tokens = static_cast<int>(tokens.size()) - reply.cached_tokens;
  const size_t checkpoint = session_.needs_checkpoints() ? std::min(prompt.lasting, tokens.size() - 1) : 0;
  while (true) {
    const size_t done = session_.tokens().size();
    if (done == checkpoint) session_.checkpoint();
    const size_t end = std::min(done < checkpoint ? checkpoint : tokens.size(), done + session_.options().micro_batch);
    if (end == tokens.size()) return session_.predict(tokens.subspan(done));
    session_.read(tokens.subspan(done, end - done));
    if (!sink("")) return {};
  }
}

Ending Generator::write(std::span<float> logits, const Prompt& prompt, Reply& reply, const TextSink& sink) {
  const Tokenizer& tokenizer = session_.model().parts().tokenizer;
  Utf8Stream characters;
  reply.text.reserve(kReservedTextBytes);
  const auto emit = [&](std::string_view text) {
    reply.text += text;
    return sink(text);
  };
  const auto end = [&](Ending ending) {
    emit(characters.finish());
    return ending;
  };
  if (max_tokens_ == 0) return Ending::kTokenLimit;
  while (true) {
    for (const Token token : banned_) logits[token] = -std::numeric_limits<float>::infinity();
    const Token token = sampler_.pick(logits, session_.tokens());
    ++reply.generated_tokens;
    if (tokenizer.ends_generation(token)) return end(Ending::kEndOfText);

    std::string_view piece = tokenizer.is_control(token) ? "" : tokenizer.piece(token);
    if (prompt.harmony != nullptr) piece = prompt.harmony->push(tokenizer.piece(token), tokenizer.is_control(token));
    if (prompt.opens_text && reply.generated_tokens == 1 && tokenizer.adds_space_prefix() && piece.starts_with(' '))
      piece.remove_prefix(1);
    if (!emit(characters.push(piece))) return Ending::kStopped;
    if (reply.generated_tokens == max_tokens_) return end(Ending::kTokenLimit);
    if (std::ssize(session_.tokens()) == session_.options().context) return end(Ending::kContextFull);
    logits = session_.predict({&token, 1});
  }
}

Reply complete(Session& session, std::string_view prompt, const GenerationOptions& options, const TextSink& sink) {
  const std::vector<Token> tokens = session.model().parts().tokenizer.encode(prompt);
  return Generator(session, options).run({tokens, tokens.size(), prompt.empty()}, sink);
}

}  // namespace quern
