#include "text/tokenizer/merge_table.h"

#include "base/error.h"

namespace quern {

MergeTable read_merges(const Metadata& metadata, const TokenTable& vocabulary) {
  // Each line is two tokens with a space between them.
  const std::vector<std::string>& lines = metadata.strings("tokenizer.ggml.merges");
  MergeTable merges(lines.size());
  std::string joined;
  for (uint32_t rank = 0; rank < lines.size(); ++rank) {
    const std::string_view line = lines[rank];
    const size_t space = line.find(' ', 1);
    if (space == std::string_view::npos) fail("item ", rank, " of the model's tokenizer.ggml.merges is not a pair");
    const Token left = vocabulary.find(line.substr(0, space));
    const Token right = vocabulary.find(line.substr(space + 1));
    const Token result = vocabulary.find(joined.assign(line).erase(space, 1));
    if (left == kNoToken || right == kNoToken || result == kNoToken) {
      fail("item ", rank, " of the model's tokenizer.ggml.merges needs a token that its vocabulary lacks");
    }
    if (vocabulary.is_ordinary(result)) merges.insert(pair_key(left, right), {result, rank});
  }
  return merges;
}

}  // namespace quern
