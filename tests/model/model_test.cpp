#include "model/families.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace quern {
namespace {

class ModelTest : public testing::Test {
 protected:
  std::vector<double> frequencies() { return build().rotations.front().frequencies; }
  Program build() { return build_program(ModelFile(Gguf(model.save(folder.path() / "model.gguf")))); }

  ScratchFolder folder;
  TinyModel model;
};

TEST_F(ModelTest, NamesAnUnknownFamily) {
  model.metadata.set("general.architecture", MetadataValue::string("mamba"));
  EXPECT_ERROR(build(), "family mamba is not supported (supported: ");
}

TEST_F(ModelTest, NamesAMissingOrMisshapenTensor) {
  model.tensors["blk.1.ffn_up.weight"] = model.tensors["blk.1.ffn_down.weight"];
  EXPECT_ERROR(build(), "blk.1.ffn_up.weight has shape [96, 64], but [64, 96] was expected");
  model.tensors.erase("blk.0.attn_k.weight");
  EXPECT_ERROR(build(), "lacks tensor blk.0.attn_k.weight");
}

TEST_F(ModelTest, RefusesImpossibleSizes) {
  model.metadata.set("llama.attention.head_count_kv", MetadataValue::u32(3));
  EXPECT_ERROR(build(), "cannot share its 3 key heads");
  model.metadata.set("llama.attention.head_count", MetadataValue::u32(0));
  EXPECT_ERROR(build(), "llama.attention.head_count is 0");
}

TEST_F(ModelTest, ScalesTheRotation) {
  model.metadata.set("llama.rope.dimension_count", MetadataValue::u32(4));
  EXPECT_THAT(frequencies(), testing::ElementsAre(1, testing::DoubleEq(0.01)));
  model.tensors["rope_freqs.weight"] = model.random.of({1, 8}, {2});
  model.metadata.set("llama.rope.scaling.factor", MetadataValue::f32(2));
  EXPECT_THAT(frequencies(), testing::ElementsAre(0.5, testing::DoubleEq(0.01 / 16)));
  model.metadata.set("llama.rope.scaling.type", MetadataValue::string("longrope"));
  EXPECT_ERROR(build(), "RoPE scaling longrope is not supported");
}

}  // namespace
}  // namespace quern
