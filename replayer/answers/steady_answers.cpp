#include "replayer/answers/steady_answers.h"

#include <algorithm>

#include "mock_hsa/setup.h"

namespace hsarr::replayer {

void SteadyAnswers::reset() {
  memos_ = std::vector<Memo>(size_t{1} << kPlaceBits);
  for (const Function function : api::served_functions()) {
    const api::FunctionInfo& info = api::info(function);
    const bool suits = info.kind == api::Kind::query && info.domain != api::Domain::none &&
                       info.param_count - 1U <= std::tuple_size_v<decltype(Memo::inputs)> &&
                       !mock::is_wrapped(function);
    input_counts_[api::index_of(function)] = suits ? info.param_count - 1 : 0;
  }
}

void SteadyAnswers::remember(Function function, const Word* args, const Reply& reply) {
  const size_t inputs = input_counts_[api::index_of(function)];
  if (inputs == 0 || reply.result != HSA_STATUS_SUCCESS || reply.outputs.size() != 1) return;
  Memo& memo = memos_[place_of(function, args, inputs)];
  if (memo.attribute.load(std::memory_order_relaxed)) return;
  // Whoever holds this may not have survived a fork, and the answer can do without being kept.
  const std::unique_lock guard(remembering_, std::try_to_lock);
  if (!guard || memo.attribute) return;
  const api::FunctionInfo& info = api::info(function);
  const api::AttributeInfo* asked =
      api::find_attribute(info.domain, args[info.params().back().related]);
  // As in Reply::write: only a forged log has such a text, and it could overrun the buffer.
  if (!asked || asked->shape == api::Shape::terminated_text) return;
  memo.value = &reply.outputs.front().second;
  memo.function = function;
  std::copy_n(args, inputs, memo.inputs.begin());
  memo.attribute = asked;
}

}  // namespace hsarr::replayer
