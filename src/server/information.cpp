#include "server/information.h"

#include <chrono>
#include <format>

namespace quern::server {
namespace {

constexpr size_t kMaxPieces = 1'000'000;

/// A float's shortest decimal, which widening would lengthen.
double tidy(float value) { return std::stod(std::format("{}", value)); }

}  // namespace

Value describe_model(const Served& served) {
  const ModelInfo& info = served.model.info();
  return {{"id", served.name},
          {"object", "model"},
          {"created", served.created},
          {"owned_by", "quern"},
          {"type", "model"},
          {"display_name", served.name},
          {"created_at", std::format("{:%FT%TZ}", std::chrono::sys_seconds(std::chrono::seconds(served.created)))},
          {"lifecycle", "active"},
          {"max_input_tokens", served.context},
          {"meta",
           {{"n_ctx", served.context},
            {"n_ctx_train", info.trained_context},
            {"n_vocab", info.vocabulary_size},
            {"n_params", info.parameters},
            {"size", info.weight_bytes}}}};
}

Value list_models(const Served& served) {
  return {{"object", "list"},
          {"data", Value::array({describe_model(served)})},
          {"has_more", false},
          {"first_id", served.name},
          {"last_id", served.name}};
}

Value properties(const Served& served) {
  const Sampling& sampling = served.generation.sampling;
  const Vocabulary vocabulary = served.model.vocabulary();
  const auto text = [&](std::optional<Token> token) { return token ? vocabulary.piece(*token) : ""; };
  const Value parameters{{"temperature", tidy(sampling.temperature)},
                         {"top_k", sampling.top_k},
                         {"top_p", tidy(sampling.top_p)},
                         {"min_p", tidy(sampling.min_p)},
                         {"repeat_last_n", sampling.repeat_last_n},
                         {"repeat_penalty", tidy(sampling.repeat_penalty)},
                         {"presence_penalty", tidy(sampling.presence_penalty)},
                         {"frequency_penalty", tidy(sampling.frequency_penalty)},
                         {"n_predict", served.generation.max_tokens},
                         {"max_tokens", served.generation.max_tokens}};
  return {{"default_generation_settings", {{"params", parameters}, {"n_ctx", served.context}}},
          {"total_slots", served.sequences},
          {"model_alias", served.name},
          {"model_path", served.path},
          {"modalities", {{"vision", false}, {"audio", false}}},
          {"chat_template", served.prompter ? served.prompter->chat_template() : ""},
          {"bos_token", text(vocabulary.bos())},
          {"eos_token", text(vocabulary.eos())},
          {"build_info", "quern " QUERN_VERSION},
          {"is_sleeping", false}};
}

Value tokenize(const Field& request, const Served& served) {
  const Vocabulary vocabulary = served.model.vocabulary();
  const std::vector<Token> tokens = vocabulary.tokenize(
      request["content"].string(""), {request["add_special"].boolean(false), request["parse_special"].boolean(true)});
  if (!request["with_pieces"].boolean(false)) return {{"tokens", tokens}};
  if (tokens.size() > kMaxPieces) fail("with_pieces takes at most ", kMaxPieces, " tokens");
  Value pieces = Value::array();
  for (const Token token : tokens) {
    const std::string_view piece = vocabulary.piece(token);
    const bool is_text = vocabulary.text({&token, 1}) == piece;
    pieces.push_back(
        {{"id", token}, {"piece", is_text ? Value(piece) : Value(std::vector<uint8_t>(piece.begin(), piece.end()))}});
  }
  return {{"tokens", std::move(pieces)}};
}

Value detokenize(const Field& request, const Served& served) {
  const Field tokens = request["tokens"];
  return {{"content", tokens ? served.model.vocabulary().text(read_tokens(tokens, served.model)) : ""}};
}

std::string metrics(const Dispatcher::Totals& totals) {
  std::string text;
  const auto add = [&](std::string_view name, const char* help, auto value) {
    text += std::format("# HELP llamacpp:{0} {1}\n# TYPE llamacpp:{0} {2}\nllamacpp:{0} {3}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge", value);
  };
  const auto rate = [](int64_t tokens, double seconds) {
    return seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
  };
  add("prompt_tokens_total", "Tokens of prompts that were read.", totals.prompt_tokens);
  add("prompt_tokens_cached_total", "Tokens of prompts that came from the cache.", totals.cached_tokens);
  add("prompt_seconds_total", "Time that requests spent on their prompts.", totals.prompt_seconds);
  add("tokens_predicted_total", "Tokens that were generated.", totals.generated_tokens);
  add("tokens_predicted_seconds_total", "Time that requests spent generating.", totals.generation_seconds);
  add("tokens_drafted_total", "Tokens that were guessed.", totals.drafted_tokens);
  add("tokens_accepted_total", "Tokens that were guessed right.", totals.accepted_tokens);
  add("n_decode_total", "Passes through the model.", totals.load.passes);
  add("prompt_tokens_seconds", "A request's mean prompt speed.", rate(totals.prompt_tokens, totals.prompt_seconds));
  add("predicted_tokens_seconds", "A request's mean generation speed.",
      rate(totals.generated_tokens, totals.generation_seconds));
  add("requests_processing", "Replies that are under way.", totals.load.running);
  add("requests_deferred", "Replies that wait.", totals.load.waiting);
  return text;
}

}  // namespace quern::server
