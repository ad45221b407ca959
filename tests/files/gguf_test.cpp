#include "files/gguf.h"

#include "files/gguf_writer.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace quern {
namespace {

using testing::ElementsAre;

template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}
std::string text(const std::string& value) { return raw<uint64_t>(value.size()) + value; }

/// A file laid out by hand from the GGUF specification, with one F32 tensor.
struct HandMade {
  uint32_t version = 3;
  std::vector<std::string> entries{text("name") + raw(8) + text("tiny"),
                                   text("sizes") + raw(9) + raw(5) + raw<uint64_t>(2) + raw(-1) + raw(7)};
  std::string tensor = "t";
  int64_t columns = 2;
  uint32_t type = 0;

  void mark_as_part(uint16_t index) {
    entries.insert(entries.end(),
                   {text("split.no") + raw(2) + raw(index), text("split.count") + raw(2) + raw<uint16_t>(2),
                    text("split.tensors.count") + raw(5) + raw(2)});
  }

  std::string bytes() const {
    std::string file = "GGUF" + raw(version) + raw<uint64_t>(1) + raw<uint64_t>(entries.size()) + join(entries, "");
    file += text(tensor) + raw(2) + raw(columns) + raw<int64_t>(1) + raw(type) + raw<uint64_t>(0);
    file.resize((file.size() + 31) / 32 * 32);
    return file + raw(1.5F) + raw(-2.0F);
  }
};

class GgufTest : public testing::Test {
 protected:
  Gguf open(const std::string& bytes) { return Gguf(folder.write("model.gguf", bytes)); }

  ScratchFolder folder;
};

TEST_F(GgufTest, ReadsVersions2And3) {
  for (const uint32_t version : {2, 3}) {
    const Gguf file = open(HandMade{.version = version}.bytes());
    EXPECT_EQ(file.metadata().string("name"), "tiny");
    EXPECT_THAT(file.metadata().integers("sizes"), ElementsAre(-1, 7));
    EXPECT_THAT(file.find("t")->decoded(), ElementsAre(1.5, -2));
    EXPECT_ERROR(file.metadata().integer("name"), "name");
  }
}

TEST_F(GgufTest, WritesWhatTheSpecificationSays) {
  const std::string expected = HandMade().bytes();
  const Gguf file = open(expected);
  GgufWriter writer(folder.path() / "copy.gguf", file.metadata(), file.tensors());
  writer.append({file.find("t")->data, 8});
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "copy.gguf"));
  writer.commit();
  EXPECT_EQ(Mapping::of_file(folder.path() / "copy.gguf").text(), expected + std::string(24, '\0'));
}

TEST_F(GgufTest, OpensASplitModelFromAnyPart) {
  HandMade first;
  first.mark_as_part(0);
  HandMade second{.entries = {}, .tensor = "u"};
  second.mark_as_part(1);
  const auto second_path = folder.write("m-00002-of-00002.gguf", second.bytes());
  EXPECT_ERROR(Gguf{second_path}, "m-00001-of-00002.gguf");
  for (const auto& path : {folder.write("m-00001-of-00002.gguf", first.bytes()), second_path}) {
    const Gguf file(path);
    EXPECT_EQ(file.metadata().string("name"), "tiny");
    EXPECT_THAT(file.find("t")->decoded(), ElementsAre(1.5, -2));
    EXPECT_THAT(file.find("u")->decoded(), ElementsAre(1.5, -2));
  }
}

TEST_F(GgufTest, RefusesAFileCutAnywhere) {
  const std::string whole = HandMade().bytes();
  for (size_t size = 4; size < whole.size(); ++size) EXPECT_ERROR(open(whole.substr(0, size)), "cut short");
}

TEST_F(GgufTest, NamesWhatIsWrong) {
  EXPECT_ERROR(Gguf(folder.path() / "absent"), "absent: No such file");
  EXPECT_ERROR(Gguf(folder.path()), "is a folder");
  EXPECT_ERROR(open(""), "empty");
  EXPECT_ERROR(open("<html>"), "not a GGUF file");
  EXPECT_ERROR(open(HandMade{.version = 1}.bytes()), "version 1");
  EXPECT_ERROR(open(HandMade{.version = 3 << 24}.bytes()), "big-endian");
  EXPECT_ERROR(open(HandMade{.columns = -1}.bytes()), "impossible dimension");
  EXPECT_ERROR(open(HandMade{.type = 2}.bytes()), "Q4_0 needs a multiple of 32");
  EXPECT_ERROR(open(HandMade{.entries = {text("a") + raw(9) + raw(0) + raw(UINT64_MAX)}}.bytes()), "the limit is");
}

}  // namespace
}  // namespace quern
