#include "text/tokenizer/pre_tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "text/utf8.h"

namespace quern {
namespace {

struct Recipe {
  std::vector<std::string_view> names;
  std::vector<std::string> patterns;  ///< each cuts up the parts that the one before it made
  PreTokenizer::Habits habits;
};

/// The letters that DeepSeek LLM takes to have case.
constexpr const char* kDeepSeekLetters =
    R"(A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293}\x{295}-\x{2AF})"
    R"(\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C}\x{38E}-\x{3A1}\x{3A3}-\x{3F5})"
    R"(\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5}\x{13A0}-\x{13F5}\x{13F8}-\x{13FD})"
    R"(\x{1C90}-\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B}\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15})"
    R"(\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45}\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59}\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D})"
    R"(\x{1F80}-\x{1FB4}\x{1FB6}-\x{1FBC}\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB})"
    R"(\x{1FE0}-\x{1FEC}\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115}\x{2119}-\x{211D})"
    R"(\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139}\x{213C}-\x{213F}\x{2145}-\x{2149}\x{214E})"
    R"(\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4}\x{2CEB}-\x{2CEE}\x{2CF2}\x{2CF3}\x{A640}-\x{A66D})"
    R"(\x{A680}-\x{A69B}\x{A722}-\x{A76F}\x{A771}-\x{A787}\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06})"
    R"(\x{FB13}-\x{FB17}\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A}\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB})"
    R"(\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943})";

/// The expressions are those of the models' own tokenizers, with \s always inside brackets.
std::vector<Recipe> recipes() {
  const std::string gpt2 = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|[\s]+(?![^\s]))";
  const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string spaces = R"([\s]*[\r\n]+|[\s]+(?![^\s])|[\s]+)";
  const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
  const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
  const std::string deepseek_scripts = R"([\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}]+)";

  const auto by_letters = [&](const std::string& letter, const std::string& number) {
    return concat(contraction, '|', lead, '[', letter, "]+|", number, R"(| ?[^\s\p{N})", letter, R"(]+[\r\n]*|)",
                  spaces);
  };
  const auto by_case = [&](const std::string& suffix, const std::string& number) {
    return concat(lead, upper, '*', lower, '+', suffix, '|', lead, upper, '+', lower, '*', suffix, '|', number,
                  R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|)", spaces);
  };
  const std::string llama3 = by_letters(R"(\p{L})", R"(\p{N}{1,3})");
  const PreTokenizer::Habits like_llama3{.adds_bos = true, .prefers_whole_words = true};

  return {
      {{"default"}, {R"([\p{P}$+<=>^~|]+)", gpt2, R"(\p{N}+)", "[0-9]{3}"}},
      {{"falcon"}, {R"([\p{P}$+<=>^~|`]+)", gpt2, "[0-9]{3}"}},
      {{"gpt-2", "phi-2", "mpt", "olmo", "jais", "gigachat", "a.x-4.0", "mellum", "exaone4", "trillion",
        "granite-docling"},
       {gpt2}},
      {{"starcoder", "smollm", "refact", "command-r", "codeshell", "exaone", "minerva-7b"}, {R"(\p{N})", gpt2}},
      {{"llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "pixtral", "midm-2.0", "lfm2"},
       {llama3},
       like_llama3},
      {{"dbrx", "smaug-bpe", "glm4", "chatglm-bpe"}, {llama3}},
      {{"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez", "kormo", "hunyuan", "solar-open"},
       {by_letters(R"(\p{L})", R"(\p{N})")}},
      {{"qwen35"}, {by_letters(R"(\p{L}\p{M})", R"(\p{N})")}},
      {{"tekken"}, {by_case("", R"(\p{N})")}, like_llama3},
      {{"gpt-4o", "llama4", "kanana2", "minimax-m2"}, {by_case(contraction + '?', R"(\p{N}{1,3})")}},
      {{"deepseek-coder"}, {R"([\r\n])", R"([\s]?\p{L}+)", R"([\s]?\p{P}+)", deepseek_scripts, R"(\p{N})"}},
      {{"deepseek-llm"},
       {R"([\r\n])", concat(R"([\s]?[)", kDeepSeekLetters, "]+"),
        R"([\s]?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+)",
        R"((?<![\s])[\s]++\z)",  // looking behind keeps a long run from being tried from each of its spaces
        deepseek_scripts, R"(\p{N}+)"}},
  };
}

Recipe find_recipe(std::string_view name) {
  std::vector<std::string_view> supported;
  for (const Recipe& recipe : recipes()) {
    if (std::ranges::contains(recipe.names, name)) return recipe;
    supported.insert(supported.end(), recipe.names.begin(), recipe.names.end());
  }
  std::sort(supported.begin(), supported.end());
  fail("the pre-tokenizer '", name, "' is not supported (supported: ", join(supported), ")");
}

/// The models mean Unicode's White_Space by \s, and PCRE2's own also takes U+180E.
std::string with_unicode_spaces(std::string expression) {
  for (size_t at = 0; (at = expression.find(R"(\s)", at)) != std::string::npos;) {
    expression.replace(at, 2, R"(\t-\r\x{85}\p{Z})");
  }
  return expression;
}

size_t well_formed_length(std::string_view text) {
  size_t length = 0;
  while (const size_t step = utf8_character_length(text.substr(length))) length += step;
  return length;
}

}  // namespace

PreTokenizer::PreTokenizer(std::string_view name) {
  const Recipe recipe = find_recipe(name.empty() ? "default" : name);
  for (const std::string& expression : recipe.patterns) patterns_.emplace_back(with_unicode_spaces(expression));
  habits_ = recipe.habits;
}

std::vector<std::string_view> PreTokenizer::split(std::string_view text) const {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const size_t length = well_formed_length(text);
    std::vector<std::string_view> parts{text.substr(0, std::max<size_t>(length, 1))};
    text.remove_prefix(parts.front().size());
    if (length > 0) {
      for (const Pattern& pattern : patterns_) parts = pattern.split(parts);
    }
    words.insert(words.end(), parts.begin(), parts.end());
  }
  return words;
}

}  // namespace quern
