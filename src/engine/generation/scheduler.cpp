#include "quern/scheduler.h"

#include <list>

#include "engine/generation/lane.h"
#include "engine/model_parts.h"
#include "ops/pass.h"

namespace quern {
namespace {

/// What one more row adds to a pass of one. With experts it brings weights of its own to read, and a miss makes
/// recurrent layers read the accepted rows again.
float cost_of_a_row(const Session::State& session) {
  return (session.model.parts().program.has_experts() ? 0.45F : 0.2F) +
         (session.plan.retention.is_recurrent() ? 0.1F : 0.0F);
}

}  // namespace

class Scheduler::State {
 public:
  explicit State(Session::State& session) : session_(session), row_cost_(cost_of_a_row(session)) {
    inputs_.reserve(session.plan.options.sequences);
    in_pass_.reserve(session.plan.options.sequences);
  }

  bool step() {
    retire();
    make_room();
    admit();
    if (!lanes.empty()) run_pass();
    retire();
    return !lanes.empty() || !waiting.empty();
  }

  /// Those that are over.
  void retire() {
    waiting.remove_if([](const std::unique_ptr<Job>& job) {
      const bool is_over = job->is_over();
      if (is_over) job->conclude();
      return is_over;
    });
    for (auto lane = lanes.begin(); lane != lanes.end();) {
      const std::unique_ptr<Job> job = lane->job().is_over() ? lane->release() : nullptr;
      lane = job ? lanes.erase(lane) : std::next(lane);
      if (job) job->conclude();
    }
  }

  std::list<Lane> lanes;  ///< the oldest first
  std::list<std::unique_ptr<Job>> waiting;
  int64_t passes = 0;

 private:
  /// With its next draft, and as if it shared none. Then the cache always has enough to give up.
  int pages_of(const Job& job) const {
    return pages_for(std::min<int64_t>(std::ssize(job.tokens()) + kMaxExactRows, session_.plan.options.context));
  }

  int free_pages() const {
    int pages = session_.plan.capacity.pages;
    for (const Lane& lane : lanes) pages -= pages_of(lane.job());
    return pages;
  }

  /// The youngest give way. They go on later, from as much as the cache has kept.
  void make_room() {
    for (; free_pages() < 0; lanes.pop_back()) waiting.push_front(lanes.back().release());
  }

  void admit() {
    for (; !waiting.empty() && std::ssize(lanes) < session_.plan.options.sequences; waiting.pop_front()) {
      if (pages_of(*waiting.front()) > free_pages()) return;
      int sequence = 0;
      while (std::ranges::contains(lanes, sequence, &Lane::index)) ++sequence;
      lanes.emplace_back(session_, sequence, std::move(waiting.front()));
    }
  }

  void run_pass() {
    inputs_.clear();
    in_pass_.clear();
    readers_.clear();
    try {
      choose_readers();
      const int rows = add_writers();
      // Replies that are under way should not wait too long for their next token.
      const int most = session_.plan.options.micro_batch;
      add_readers(rows == 0 ? most : std::max(1, std::min(most / 2, most - rows)));
      next_input_ = next_output_ = 0;
      session_.read(inputs_, [this](std::span<float> logits) { hand_out(logits); });
      for (Lane* lane : in_pass_) lane->settle();
    } catch (...) {
      session_.cache.clear();
      for (Lane& lane : lanes) lane.job().stop(std::current_exception());
    }
    ++passes;
  }

  void add(Lane& lane, const Session::Input& input) {
    inputs_.push_back(input);
    in_pass_.push_back(&lane);
  }

  void choose_readers() {
    for (Lane& lane : lanes) {
      if (!lane.is_writing()) lane.resume();
      if (!lane.is_writing() && std::ranges::none_of(readers_, [&](Lane* older) { return lane.waits_for(*older); }))
        readers_.push_back(&lane);
    }
  }

  /// Returns their rows. The more there are, the less a row's work hides behind reading the weights.
  int add_writers() {
    const auto writers = static_cast<int>(std::ranges::count_if(lanes, &Lane::is_writing));
    const bool can_mark = writers <= kMostMarks || !session_.plan.retention.is_recurrent();
    const float cost = can_mark ? std::min(0.85F, row_cost_ * static_cast<float>(writers)) : 1;
    int rows = 0;
    for (Lane& lane : lanes) {
      if (!lane.is_writing()) continue;
      add(lane, lane.writing_input(cost));
      rows += static_cast<int>(inputs_.back().tokens.size());
    }
    return rows;
  }

  /// The oldest prompt is sure of half of the rows, and the shortest others get the rest.
  void add_readers(int rows) {
    if (readers_.empty()) return;
    Lane& oldest = *readers_.front();
    const int kept = std::min(oldest.unread(), (rows + 1) / 2);
    std::stable_sort(readers_.begin() + 1, readers_.end(), [](Lane* a, Lane* b) { return a->unread() < b->unread(); });
    for (auto lane = readers_.begin() + 1; lane != readers_.end() && rows > kept; ++lane) {
      if (oldest.unread() > kept && (*lane)->unread() >= oldest.unread()) break;
      add(**lane, (*lane)->prompt_input(rows - kept));
      rows -= static_cast<int>(inputs_.back().tokens.size());
    }
    add(oldest, oldest.prompt_input(rows));
  }

  void hand_out(std::span<float> logits) {
    const size_t vocabulary = session_.model.info().vocabulary_size;
    for (; !logits.empty(); logits = logits.subspan(vocabulary), ++next_output_) {
      for (; next_output_ == inputs_[next_input_].outputs; next_output_ = 0) ++next_input_;
      in_pass_[next_input_]->take(logits.first(vocabulary));
    }
  }

  Session::State& session_;
  float row_cost_;
  // Of one pass:
  std::vector<Lane*> readers_;
  std::vector<Session::Input> inputs_;
  std::vector<Lane*> in_pass_;  ///< for each input
  size_t next_input_ = 0;
  int next_output_ = 0;
};

Scheduler::Request::Request(Session& session, const Prompt& prompt, const GenerationOptions& options,
                            std::shared_ptr<Listener> listener)
    : job_(std::make_unique<Job>(session.state(), prompt, options, std::move(listener))) {}
Scheduler::Request::Request(Request&&) noexcept = default;
Scheduler::Request::~Request() = default;

Scheduler::Scheduler(Session& session) : state_(std::make_unique<State>(session.state())) {}

Scheduler::~Scheduler() {
  for (const std::unique_ptr<Job>& job : state_->waiting) job->stop();
  for (const Lane& lane : state_->lanes) lane.job().stop();
  state_->retire();
}

void Scheduler::add(Request request) { state_->waiting.push_back(std::move(request.job_)); }

bool Scheduler::step() { return state_->step(); }

Scheduler::Load Scheduler::load() const {
  return {static_cast<int>(state_->lanes.size()), static_cast<int>(state_->waiting.size()), state_->passes};
}

}  // namespace quern
