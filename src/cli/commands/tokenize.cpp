#include <cstdlib>
#include <format>
#include <print>
#include <ranges>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "cli/text_input.h"

namespace quern::cli {
namespace {

/// A piece that is only part of a character is shown as bytes.
std::string describe(const std::string& piece) {
  if (std::mbstowcs(nullptr, piece.c_str(), 0) != static_cast<size_t>(-1)) return "'" + printable(piece) + "'";
  return "[" + join(piece | std::views::transform([](uint8_t byte) { return std::format("{:02x}", byte); }), " ") + "]";
}

}  // namespace

void commands::tokenize(Flags& flags) {
  bool only_ids = false;
  bool without_bos = false;
  bool without_special = false;
  bool shows_count = false;
  bool reads_input = false;
  flags.add("--ids", "", &only_ids, "print only the ids, as [1, 2, 3]");
  flags.add("--no-bos", "", &without_bos, "add no BOS or EOS token, even if the model asks for them");
  flags.add("--no-parse-special", "", &without_special, "take control tokens' text as ordinary text");
  flags.add("--show-count", "", &shows_count, "print the number of tokens too");
  flags.accept("--log-disable", Flags::Value::kNone);
  ModelFlags model(flags);
  PromptFlags text(flags);
  flags.add("--stdin", "", &reads_input, "the same as -f -");
  flags.parse();

  if (int{text.prompt.has_value()} + int{text.file.has_value()} + int{reads_input} != 1)
    fail("give the text with one of -p, -f and --stdin");
  const Vocabulary vocabulary(model.path());
  const std::vector<Token> tokens =
      vocabulary.tokenize(text.prompt ? text.argument(*text.prompt) : read_bytes(text.file.value_or("-")),
                          {.add_special = !without_bos, .parse_special = !without_special});
  if (only_ids) {
    std::println("{}", tokens);
  } else {
    for (const Token token : tokens) std::println("{:6} -> {}", token, describe(std::string(vocabulary.piece(token))));
  }
  if (shows_count) std::println("Total number of tokens: {}", tokens.size());
}

}  // namespace quern::cli
