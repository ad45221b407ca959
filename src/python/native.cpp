// The public API as the module quern._native. The package quern gives it the manners of Python.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "quern/hub.h"
#include "quern/scheduler.h"

namespace quern {
namespace {

namespace nb = nanobind;

class GilRelease {
 public:
  /// Python ends a daemon thread that comes back while it exits, by an unwinding that would abort the process.
  ~GilRelease() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};
using WithoutGil = nb::call_guard<GilRelease>;

/// One reply, which Python drives a pass at a time, so that it sees Ctrl-C in between.
class Generation {
 public:
  using Pieces = std::vector<std::pair<Part, std::string>>;

  Generation(Session& session, const Prompt& prompt, const GenerationOptions& options) : scheduler_(session) {
    scheduler_->add({session, prompt, options, heard_});
  }

  Pieces step() {
    if (scheduler_) scheduler_->step();
    if (heard_->error) std::rethrow_exception(heard_->error);
    return std::exchange(heard_->pieces, {});
  }

  std::optional<Reply> reply() const { return heard_->reply; }

  /// Leaves the session free for others.
  void stop() { scheduler_.reset(); }

 private:
  struct Heard final : Listener {
    void add(Part part, std::string_view piece, std::span<const TokenScores> /*scores*/) override {
      if (!piece.empty()) pieces.emplace_back(part, piece);
    }
    void end(Reply whole) override { reply = std::move(whole); }
    void fail(const std::exception_ptr& cause) override { error = cause; }

    Pieces pieces;
    std::optional<Reply> reply;
    std::exception_ptr error;
  };

  std::shared_ptr<Heard> heard_ = std::make_shared<Heard>();
  std::optional<Scheduler> scheduler_;
};

using LogitRows = nb::ndarray<nb::numpy, float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

/// Fills `rows` with the logits after the last tokens.
void read_into(Session& session, const std::vector<Token>& tokens, const LogitRows& rows) {
  if (std::cmp_not_equal(rows.shape(1), session.model().info().vocabulary_size))
    throw nb::value_error("a row of logits must be as long as the vocabulary");
  float* next = rows.data();
  session.read(tokens, static_cast<int>(rows.shape(0)),
               [&](std::span<float> logits) { next = std::ranges::copy(logits, next).out; });
}

void bind_options(nb::module_& module) {
  nb::class_<Sampling>(module, "Sampling")
      .def_rw("temperature", &Sampling::temperature)
      .def_rw("top_k", &Sampling::top_k)
      .def_rw("top_p", &Sampling::top_p)
      .def_rw("min_p", &Sampling::min_p)
      .def_rw("repeat_last_n", &Sampling::repeat_last_n)
      .def_rw("repeat_penalty", &Sampling::repeat_penalty)
      .def_rw("presence_penalty", &Sampling::presence_penalty)
      .def_rw("frequency_penalty", &Sampling::frequency_penalty)
      .def_rw("seed", &Sampling::seed);
  nb::class_<GenerationOptions>(module, "GenerationOptions")
      .def(nb::init<Sampling>())
      .def_rw("sampling", &GenerationOptions::sampling)
      .def_rw("max_tokens", &GenerationOptions::max_tokens)
      .def_rw("ignore_eos", &GenerationOptions::ignore_eos)
      .def_rw("stop", &GenerationOptions::stop_strings)
      .def_rw("logit_bias", &GenerationOptions::logit_biases);
  nb::class_<SessionOptions>(module, "SessionOptions")
      .def(nb::init<>())
      .def_rw("context", &SessionOptions::context)
      .def_rw("micro_batch", &SessionOptions::micro_batch)
      .def_rw("threads", &SessionOptions::threads)
      .def_rw("key_type", &SessionOptions::key_type)
      .def_rw("value_type", &SessionOptions::value_type)
      .def_rw("device", &SessionOptions::device)
      .def_rw("gpu_layers", &SessionOptions::gpu_layers)
      .def_rw("cpu_expert_layers", &SessionOptions::cpu_expert_layers)
      .def_rw("draft_tokens", &SessionOptions::draft_tokens);
}

void bind_model(nb::module_& module) {
  module.def(
      "fetch",
      [](std::string name, std::string file, std::string token, bool offline, const Progress& progress) {
        return fetch({std::move(name), std::move(file), std::move(token), offline}, progress);
      },
      WithoutGil());
  nb::class_<ModelInfo>(module, "ModelInfo")
      .def_ro("name", &ModelInfo::name)
      .def_ro("family", &ModelInfo::family)
      .def_ro("weight_type", &ModelInfo::weight_type)
      .def_ro("parameters", &ModelInfo::parameters)
      .def_ro("trained_context", &ModelInfo::trained_context)
      .def_ro("vocabulary_size", &ModelInfo::vocabulary_size)
      .def_prop_ro("sampling", [](const ModelInfo& info) { return info.sampling; });
  nb::class_<Model>(module, "Model")
      .def(nb::init<std::filesystem::path>(), WithoutGil())
      .def_prop_ro("info", &Model::info)
      .def(
          "tokenize",
          [](const Model& model, std::string_view text, bool add_special, bool parse_special) {
            return model.vocabulary().tokenize(text, {add_special, parse_special});
          },
          WithoutGil())
      .def(
          "text", [](const Model& model, const std::vector<Token>& tokens) { return model.vocabulary().text(tokens); },
          WithoutGil());
  nb::class_<Session>(module, "Session")
      .def(nb::init<Model, SessionOptions>(), WithoutGil())
      .def_prop_ro("options", &Session::options)
      .def_prop_ro("notes", [](const Session& session) { return session.placement().notes; })
      .def("keep_for_ever", [](nb::handle session) { session.inc_ref(); })
      .def("clear", [](Session& session) { session.rewind(0); })
      .def("read_into", read_into, WithoutGil());
}

void bind_conversation(nb::module_& module) {
  nb::enum_<Message::Role>(module, "Role")
      .value("system", Message::Role::kSystem)
      .value("user", Message::Role::kUser)
      .value("assistant", Message::Role::kAssistant)
      .value("tool", Message::Role::kTool);
  nb::class_<ToolCall>(module, "ToolCall")
      .def(nb::init<std::string, std::string, std::string>())
      .def_ro("name", &ToolCall::name)
      .def_ro("arguments", &ToolCall::arguments);
  nb::class_<Message>(module, "Message")
      .def(nb::init<Message::Role, std::string, std::string, std::vector<ToolCall>, std::string>());
  nb::class_<Tool>(module, "Tool").def(nb::init<std::string, std::string, std::string>());
  nb::class_<Conversation>(module, "Conversation")
      .def(nb::init<std::vector<Message>, std::vector<Tool>, bool>())
      .def_rw("schema", &Conversation::schema)
      .def_rw("reasoning", &Conversation::reasoning);
  nb::class_<Prompt>(module, "Prompt").def(nb::init<Model, std::string_view>(), WithoutGil());
  nb::class_<Prompter>(module, "Prompter")
      .def(nb::init<Model, std::optional<std::string>>())
      .def(
          "prompt",
          [](const Prompter& prompter, const Conversation& conversation, const Session& session) {
            return prompter.prompt(conversation, session.tokens());
          },
          WithoutGil());
}

void bind_generation(nb::module_& module) {
  nb::enum_<Part>(module, "Part")
      .value("reasoning", Part::kReasoning)
      .value("text", Part::kText)
      .value("call", Part::kCall)
      .value("arguments", Part::kArguments);
  nb::enum_<Ending>(module, "Ending")
      .value("end_of_text", Ending::kEndOfText)
      .value("token_limit", Ending::kTokenLimit)
      .value("context_full", Ending::kContextFull)
      .value("stopped", Ending::kStopped)
      .value("stop_string", Ending::kStopString);
  nb::class_<Reply>(module, "Reply")
      .def_ro("text", &Reply::text)
      .def_ro("reasoning", &Reply::reasoning)
      .def_ro("calls", &Reply::calls)
      .def_ro("ending", &Reply::ending)
      .def_ro("cached_tokens", &Reply::cached_tokens)
      .def_ro("prompt_tokens", &Reply::prompt_tokens)
      .def_ro("generated_tokens", &Reply::generated_tokens);
  nb::class_<Generation>(module, "Generation")
      .def(nb::init<Session&, Prompt, GenerationOptions>(), nb::keep_alive<1, 2>(), WithoutGil())
      .def("step", &Generation::step, WithoutGil())
      .def("reply", &Generation::reply)
      .def("stop", &Generation::stop);
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // An interactive session ends with objects alive.
  const nb::exception<PromptTooLong> too_long(module, "PromptTooLong", PyExc_ValueError);
  bind_options(module);
  bind_model(module);
  bind_conversation(module);
  bind_generation(module);
}

}  // namespace quern
