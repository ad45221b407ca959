#include "quern/perplexity.h"

#include "support/expect_error.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace quern {
namespace {

class PerplexityTest : public testing::Test {
 protected:
  Model load() { return Model(tiny.save(folder.path() / "model.gguf")); }

  void make_uniform() {
    tiny.tensors["output_norm.weight"] = tiny.random.of(std::vector<float>(TinyModel::kWidth), {TinyModel::kWidth});
  }
  void make_x_follow_x() { tiny.script({{TinyModel::token('x'), TinyModel::token('x')}}); }

  ScratchFolder folder;
  TinyModel tiny;
  std::filesystem::path saved = folder.path() / "base.kld";
  ScoringOptions options{.session = {.context = 8}};
  std::string text = "1234xxxx5678xxxx90";
};

TEST_F(PerplexityTest, OfAUniformGuessIsTheVocabularysSize) {
  make_uniform();
  EXPECT_NEAR(perplexity(load(), text, options).value, TinyModel::kVocabulary, 1e-3);
}

TEST_F(PerplexityTest, ScoresOnlyTheSecondHalfOfWholeChunks) {
  make_x_follow_x();
  EXPECT_NEAR(perplexity(load(), text, options).value, 1, 1e-6);
  EXPECT_GT(perplexity(load(), "12345xxx5678xxxx", options).value, 1e3);
}

TEST_F(PerplexityTest, IsTheSameFromPackedBlocksAsFromTheirFloats) {
  options.session.context = 128;
  text.clear();
  for (int i = 0; i < 1024; ++i) text += static_cast<char>('A' + i * i % 53);
  const double packed = perplexity(load(), text, options).value;
  for (auto& [name, tensor] : tiny.tensors) tensor = tiny.random.of(tensor.decoded(), tensor.shape);
  // Bytes keep each input to about 1/127 of its neighbours' peak, and the errors average out over 500 tokens.
  EXPECT_NEAR(packed / perplexity(load(), text, options).value, 1, 1.0 / 127);
}

TEST_F(PerplexityTest, AModelDoesNotDivergeFromItself) {
  const Estimate estimate = perplexity(load(), text, options, saved);
  EXPECT_EQ(std::filesystem::file_size(saved), 20 + 16 * 4 + 2 * 3 * (8 + 100 * 2));
  const Divergence result = divergence(load(), saved, {});
  EXPECT_EQ(result.perplexity.value, estimate.value);
  EXPECT_NEAR(result.mean.value, 0, 16.0 / 65535);
  EXPECT_EQ(result.same_top_token.value, 1);
}

TEST_F(PerplexityTest, AUniformGuessDivergesFromCertaintyByItsEntropy) {
  make_x_follow_x();
  perplexity(load(), text, options, saved);
  make_uniform();
  EXPECT_NEAR(divergence(load(), saved, {}).median, std::log(TinyModel::kVocabulary), 1e-3);
}

TEST_F(PerplexityTest, RefusesBadInputAndLeavesNoHalfFile) {
  EXPECT_ERROR(perplexity(load(), "123456789", options), "9 tokens, but a context of 8 needs at least 16");
  EXPECT_ERROR(divergence(load(), folder.path() / "model.gguf", {}), "is not a file of log probabilities");
  perplexity(load(), text, options, saved);
  std::filesystem::resize_file(saved, std::filesystem::file_size(saved) - 1);
  EXPECT_ERROR(divergence(load(), saved, {}), "is cut short");

  std::filesystem::remove(saved);
  options.after_chunk = [](int /*done*/, int /*chunks*/, double /*perplexity*/) { fail("stop"); };
  EXPECT_ERROR(perplexity(load(), text, options, saved), "stop");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace quern
