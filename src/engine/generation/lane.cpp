#include "engine/generation/lane.h"

#include "ops/pass.h"

namespace quern {
namespace {

/// Fewer tokens are read again sooner than they are worth a checkpoint or a wait.
constexpr int kWorthSaving = kPageTokens;

/// From the end of a long prompt. The next one may ask something else about the same document, and nothing tells where
/// the question begins.
constexpr int kCheckpointDistances[] = {128, 512, 1024, 2048, 8192};

}  // namespace

Lane::Lane(Session::State& session, int sequence, std::unique_ptr<Job> job)
    : session_(session),
      index_(sequence),
      sequence_(session.sequence(sequence)),
      job_(std::move(job)),
      ngrams_(session.plan.options.context) {
  if (session.draft) draft_model_.emplace(session, sequence);
  input_.reserve(kMaxExactRows);
}

bool Lane::is_writing() const { return has_resumed_ && job_->has_begun() && unread() <= kMaxExactRows; }

void Lane::resume() {
  // The last token is always read, for its logits.
  const std::span<const Token> tokens = job_->tokens();
  const int before = has_resumed_ ? sequence_.size() : 0;
  const int in_common = session_.cache.resume(sequence_, tokens.first(tokens.size() - 1));
  skipped_ += sequence_.size() - before;
  job_->note_reading(skipped_);
  std::erase_if(checkpoints_, [&](int length) { return length <= sequence_.size(); });
  if (std::exchange(has_resumed_, true)) return;

  add_checkpoint(job_->lasting_tokens());
  // Where two prompts have parted, a third probably will.
  if (in_common >= sequence_.size() + kWorthSaving) add_checkpoint(in_common);
  for (const int distance : kCheckpointDistances) {
    const int length = (static_cast<int>(tokens.size()) - distance) / kPageTokens * kPageTokens;
    if (session_.plan.options.is_pooled && length >= sequence_.size() + 2 * distance) add_checkpoint(length);
  }
}

void Lane::add_checkpoint(int length) {
  if (!session_.plan.retention.forgets() || length <= sequence_.size() || std::ranges::contains(checkpoints_, length))
    return;
  checkpoints_.insert(std::ranges::upper_bound(checkpoints_, length, std::greater()), length);
}

bool Lane::waits_for(Lane& older) const {
  const int in_common = std::min<int>(common_prefix(job_->tokens(), older.job_->tokens()), job_->lasting_tokens());
  if (in_common < sequence_.size() + kWorthSaving || in_common <= older.sequence_.size()) return false;
  older.add_checkpoint(in_common);
  return true;
}

Session::Input Lane::prompt_input(int rows) {
  // A window's pages are still there after the pass, but recurrent state is only that of its last row.
  if (session_.plan.retention.is_recurrent() && !checkpoints_.empty())
    rows = std::min(rows, checkpoints_.back() - sequence_.size());
  rows = std::min(rows, unread());
  return {index_, job_->tokens().subspan(sequence_.size(), rows), rows == unread() ? 1 : 0};
}

Session::Input Lane::writing_input(float row_cost) {
  const std::span<const Token> tokens = job_->tokens();
  input_.assign(tokens.begin() + sequence_.size(), tokens.end());
  // More rows would round differently from one by one.
  const SessionOptions& options = session_.plan.options;
  const int most = std::min({options.draft_tokens, kMaxExactRows - unread(), job_->tokens_left()});
  if (options.draft_tokens > 0) ngrams_.guess(tokens, most, row_cost, input_);
  constexpr int kConfidentDraft = 3;
  if (draft_model_ && row_cost < 1 && std::ssize(input_) - unread() < std::min(most, kConfidentDraft)) {
    input_.resize(unread());
    draft_model_->guess(tokens, most, row_cost, input_);
    if (std::ssize(input_) == unread()) {
      draft_model_->learn(0);
      ngrams_.guess(tokens, most, row_cost, input_);
    }
  }
  drafted_ = static_cast<int>(input_.size()) - unread();
  if (drafted_ > 0) sequence_.mark();
  return {index_, input_, 1 + drafted_};
}

/// Each token is picked as it would be with no draft, which only decides whether the next row's logits are of use.
void Lane::take(std::span<float> logits) {
  if (has_missed_ || job_->is_over()) return;
  const size_t size = job_->tokens().size();
  job_->write(logits);
  has_missed_ = accepted_ == drafted_ || job_->tokens().size() == size ||
                job_->tokens().back() != input_.end()[accepted_ - drafted_];
  accepted_ += has_missed_ ? 0 : 1;
}

void Lane::settle() {
  sequence_.settle(std::min(sequence_.size(), static_cast<int>(job_->tokens().size()) - 1));
  job_->note_draft(drafted_, accepted_);
  if (draft_model_) draft_model_->learn(accepted_);
  drafted_ = accepted_ = 0;
  has_missed_ = false;
  for (; !checkpoints_.empty() && checkpoints_.back() <= sequence_.size(); checkpoints_.pop_back())
    session_.cache.keep(sequence_, checkpoints_.back());
}

std::unique_ptr<Job> Lane::release() {
  if (session_.plan.options.is_pooled) {
    session_.cache.keep(sequence_, sequence_.size());
    sequence_.clear();
    if (draft_model_) draft_model_->release();
  }
  return std::move(job_);
}

}  // namespace quern
