// Queries whose answer never changed in the recording, remembered by their live arguments.
//
// Finding an answer by its CallKey, beneath the tools and the seam, takes several times as long as
// ROCr takes to give it. So where nothing in between could care, a query that has been answered
// once is answered again from here, at the top of the table.
#pragma once

#include <atomic>
#include <mutex>

#include "core/base/own_mutex.h"
#include "replayer/answers/answers.h"

namespace hsarr::replayer {

class SteadyAnswers {
 public:
  // When the runtime opens, with new handles and before the replayer's layer is installed.
  void reset();

  // `reply` must outlive this object. It is passed over if it is not one attribute's value, or if
  // its place is taken.
  void remember(Function function, const Word* args, const Reply& reply);

  // Whether it has written the value, so that the call has succeeded.
  bool answer(Function function, const Word* args) const {
    const size_t inputs = input_counts_[api::index_of(function)];
    if (inputs == 0 || args[inputs] == 0) return false;
    const Memo& memo = memos_[place_of(function, args, inputs)];
    const api::AttributeInfo* attribute = memo.attribute.load(std::memory_order_acquire);
    if (!attribute || memo.function != function) return false;
    for (size_t i = 0; i < inputs; ++i) {
      if (memo.inputs[i] != args[i]) return false;
    }
    api::write_attribute(*attribute, *memo.value, api::from_word<void*>(args[inputs]));
    return true;
  }

 private:
  static constexpr int kPlaceBits = 12;

  struct Memo {
    std::atomic<const api::AttributeInfo*> attribute;  // stored last
    const std::string* value;
    Function function;
    std::array<Word, 3> inputs;
  };

  static size_t place_of(Function function, const Word* args, size_t inputs) {
    const Word sum = api::index_of(function) + (args[0] << 8) + (args[inputs / 2] << 28) +
                     (args[inputs - 1] << 44);
    return sum * 0x9e3779b97f4a7c15 >> (64 - kPlaceBits);
  }

  std::array<uint8_t, api::kFunctionCount> input_counts_{};  // 0 for a function that is left alone
  std::vector<Memo> memos_;
  OwnMutex remembering_;
};

}  // namespace hsarr::replayer
