#include "engine/convert/tokenizer_kind.h"

#include <array>

#include "base/error.h"

namespace quern {
namespace {

/// A tokenizer that GGUF can name, by its steps as describe() words them.
struct KnownTokenizer {
  TokenizerKind kind;
  std::string_view steps;
  bool prefers_whole_words = false;  ///< a word that is a token is not merged from its bytes
  bool may_compose = false;          ///< NFC may come first
};

constexpr std::array kKnownTokenizers{
    KnownTokenizer{.kind = {.pre_tokenizer = "gpt-2"}, .steps = "ByteLevel(regex)"},
    KnownTokenizer{.kind = {.pre_tokenizer = "smollm"}, .steps = "Digits(each), ByteLevel(regex)"},
    KnownTokenizer{.kind = {.pre_tokenizer = "llama-bpe"},
                   .steps = R"(Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
                            R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+), ByteLevel())",
                   .prefers_whole_words = true},
    KnownTokenizer{.kind = {.pre_tokenizer = "qwen2"},
                   .steps = R"(Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                            R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+), ByteLevel())",
                   .may_compose = true},
    KnownTokenizer{.kind = {.pre_tokenizer = "qwen35"},
                   .steps = R"(Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|)"
                            R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+), ByteLevel())",
                   .may_compose = true},
    KnownTokenizer{.kind = {.pre_tokenizer = "gpt-4o"},
                   .steps = R"(Split([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
                            R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
                            R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
                            R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}|)"
                            R"( ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+), ByteLevel())",
                   .prefers_whole_words = true},
    KnownTokenizer{.kind = {.pre_tokenizer = "tekken"},
                   .steps = R"(Split([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
                            R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}|)"
                            R"( ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+), ByteLevel())",
                   .prefers_whole_words = true},
    KnownTokenizer{.kind = {.is_sentencepiece = true, .adds_space_prefix = true}, .steps = "Prepend(▁), Replace( ,▁)"},
    KnownTokenizer{.kind = {.is_sentencepiece = true, .adds_space_prefix = true}, .steps = "Metaspace(▁,prefix)"},
    KnownTokenizer{.kind = {.is_sentencepiece = true}, .steps = "Replace( ,▁)"},
    // Gemma's, which splits at spaces when none are left.
    KnownTokenizer{.kind = {.is_sentencepiece = true}, .steps = "Replace( ,▁), Split( ,not isolated)"},
    KnownTokenizer{.kind = {.is_sentencepiece = true}, .steps = "Metaspace(▁)"},
};

/// A step's type, with the settings that decide which tokens come out.
std::string describe(const Json& step) {
  const std::string type = step["type"].string();
  std::vector<std::string> settings;
  const auto note = [&](bool holds, const char* setting) {
    if (holds) settings.emplace_back(setting);
  };
  if (type == "ByteLevel") {
    note(step["use_regex"].boolean(true), "regex");
    note(step["add_prefix_space"].boolean(true), "prefix");
  } else if (type == "Digits") {
    note(step["individual_digits"].boolean(false), "each");
  } else if (type == "Split") {
    settings = {step["pattern"]["Regex"].or_else(step["pattern"]["String"]).string("")};
    // Keeping only the matches is the same as isolating them, since the known patterns match everything.
    note(step["behavior"].string() != (step["invert"].boolean(false) ? "Removed" : "Isolated"), "not isolated");
  } else if (type == "Prepend") {
    settings = {step["prepend"].string()};
  } else if (type == "Replace") {
    settings = {step["pattern"]["String"].string(""), step["content"].string()};
  } else if (type == "Metaspace") {
    settings = {step["replacement"].string()};
    note(step["prepend_scheme"].string("always") != "never" && step["add_prefix_space"].boolean(true), "prefix");
    note(step["split"].boolean(true), "split");
  }
  return concat(type, '(', join(settings, ","), ')');
}

void check_model(const Json& model, const KnownTokenizer& known) {
  const auto refuse_if = [&](bool holds, const char* key) {
    if (holds) model[key].reject("has a value that is not supported with this pre-tokenizer");
  };
  refuse_if(model["byte_fallback"].boolean(false) != known.kind.is_sentencepiece, "byte_fallback");
  // The reverse is let through: old libraries dropped the setting when they saved Llama 3's tokenizer.
  refuse_if(model["ignore_merges"].boolean(false) && !known.prefers_whole_words, "ignore_merges");
  refuse_if(model["dropout"].real(0, 1, 0) != 0, "dropout");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"})
    refuse_if(!model[affix].string("").empty(), affix);
}

}  // namespace

TokenizerKind identify_tokenizer(const Json& tokenizer) {
  const Json model = tokenizer["model"];
  if (const std::string type = model["type"].string("BPE"); type != "BPE")
    model["type"].reject(concat("is ", type, ", but only BPE is supported"));

  std::vector<std::string> descriptions;
  for (const Json& step : steps_of(tokenizer["normalizer"], "normalizers")) descriptions.push_back(describe(step));
  for (const Json& step : steps_of(tokenizer["pre_tokenizer"], "pretokenizers")) descriptions.push_back(describe(step));
  const std::string steps = join(descriptions);
  for (const KnownTokenizer& known : kKnownTokenizers) {
    if (steps != known.steps && !(known.may_compose && steps == concat("NFC(), ", known.steps))) continue;
    check_model(model, known);
    return known.kind;
  }
  tokenizer.reject(concat("the normalizer and pre-tokenizer [", steps,
                          "] are not supported (supported: gpt-2, gpt-4o, llama-bpe, qwen2, qwen35, smollm, tekken, "
                          "SentencePiece)"));
}

std::vector<Json> steps_of(const Json& stage, const std::string& list) {
  if (!stage) return {};
  return stage["type"].string() == "Sequence" ? stage[list].items() : std::vector{stage};
}

}  // namespace quern
